// What the worker says of the config as it stands.
import type { JSX } from 'preact';
import type { ValidationWithWarnings } from '../../rest/routes/config.js';
import type { Preview } from '../../tools/preview/preview.js';
import { Notice } from '../widgets/controls.js';
import { RecordView } from '../widgets/record.js';
import { isMissing } from './settings.js';
import type { Answer, Question } from './use-answer.js';

export function Verdict({ validation }: { readonly validation: Question<ValidationWithWarnings> }): JSX.Element {
  const { current, isAsking } = validation;
  if (isAsking) return <p class="soft busy">Checking</p>;
  if (current?.error) return <Notice tone="bad">{current.error}</Notice>;
  if (!current?.value) return <p class="soft">The config is checked when you leave a field.</p>;
  const { configs, warnings } = current.value;
  const faulty = configs.filter(({ value }) => value.errors.length > 0);
  const missing = faulty.filter((entry) => isMissing(entry, current.config));
  const wrong = faulty.filter((entry) => !missing.includes(entry));
  return (
    <>
      {missing.length > 0 && <p role="status">To fill in: {missing.map(({ value }) => value.name).join(', ')}</p>}
      {wrong.map(({ value: { name, errors } }) => (
        <Notice key={name} tone="bad">
          <b>{name}</b>: {errors.join(' ')}
        </Notice>
      ))}
      {warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      {faulty.length + warnings.length === 0 && <Notice tone="good">The config is valid.</Notice>}
    </>
  );
}

export function PreviewView({ answer: { value, error } }: { readonly answer: Answer<Preview> }): JSX.Element {
  if (error || !value) return <Notice tone="bad">{error}</Notice>;
  return (
    <>
      {value.records.map((record, index) => (
        <RecordView key={index} record={record} />
      ))}
      <p class="soft" role="status">
        {[...value.notes, 'The preview has created nothing.'].join(' ')}
      </p>
    </>
  );
}
