// A field for each setting that the plugins declare, and for each other key of the config.
import type { ComponentChildren, JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Config } from '../../api/settings.js';
import type { ConfigValidation } from '../../config/validation/descriptions.js';
import type { ValidationWithWarnings } from '../../rest/routes/config.js';
import { hasSecretName, MASK } from '../../support/secret-keys.js';
import { Card, TextArea, TextField } from '../widgets/controls.js';
import type { Answer } from './use-answer.js';

type Entry = ConfigValidation['configs'][number];

/** These have a place of their own in the form. */
const OWN_FIELDS = ['name', 'connector.class'];
const CONNECTION_KEYS = /^(database|connection)\.(url|hostname|port|user|username|password|dbname)$/;
/** Nearly everyone sets these, whatever importance their plugin gives them. */
const USUAL_KEYS = ['topics', 'topics.regex', 'topic.prefix', 'slot.name', 'table.include.list', 'mode'];
const MAX_SEARCH_RESULTS = 40;

export interface ConfigProps {
  readonly config: Config;
  onValue(key: string, value: string): void;
}

/** A key's errors stand only while it has the value that was checked. An empty field already says that it is required. */
export function errorOf(key: string, config: Config, checked: Answer<ConfigValidation> | null): string {
  if (!checked || checked.error || checked.config[key] !== config[key]) return '';
  const entry = checked.value?.configs.find(({ definition }) => definition.name === key);
  return entry && !isMissing(entry, config) ? entry.value.errors.join(' ') : '';
}

export const isMissing = ({ definition }: Entry, config: Config): boolean =>
  definition.required && !(definition.name in config);

interface SettingProps extends ConfigProps {
  readonly name: string;
  readonly entry: Entry | undefined;
  readonly error: string;
}

function Setting({ name, entry, error, config, onValue }: SettingProps): JSX.Element {
  const { type, required, default_value: fallback, documentation } = entry?.definition ?? {};
  const value = config[name] ?? '';
  const hint = value.includes(MASK) ? `${MASK} keeps the stored secret.` : documentation;
  const common = { label: name, value, hint, error, onInput: (text: string): void => onValue(name, text) };
  // An input would drop the line breaks of a certificate or a query.
  if (value.includes('\n')) return <TextArea {...common} rows={5} />;
  const isSecret = type === 'PASSWORD' || (!entry && hasSecretName(name));
  return (
    <TextField
      {...common}
      type={isSecret ? 'password' : 'text'}
      autocomplete={isSecret ? 'new-password' : 'off'}
      placeholder={required ? 'Required' : (fallback ?? '')}
      suggestions={type === 'BOOLEAN' ? ['true', 'false'] : entry?.value.recommended_values}
    />
  );
}

interface SettingsProps extends ConfigProps {
  readonly checked: Answer<ValidationWithWarnings> | null;
  /** What comes between the connection and the other settings. */
  readonly children: ComponentChildren;
}

export function Settings({ config, checked, onValue, children }: SettingsProps): JSX.Element {
  const [search, setSearch] = useState('');
  const entries = new Map(checked?.value?.configs.map((entry) => [entry.definition.name, entry]));
  // A field stays once it has been shown, so that none vanishes under the cursor as it is emptied or corrected.
  const shown = useRef(new Set<string>()).current;
  for (const key of Object.keys(config)) shown.add(key);
  const warnedOf = new Set(checked?.value?.warnings.flatMap((warning) => warning.match(/\w+(\.\w+)+/g) ?? []));
  for (const [name, { value }] of entries) if (value.errors.length > 0 || warnedOf.has(name)) shown.add(name);
  const matters = (name: string): boolean => {
    const entry = entries.get(name);
    if (!entry || shown.has(name)) return true;
    const { required, importance } = entry.definition;
    return entry.value.visible && (required || importance === 'HIGH' || USUAL_KEYS.includes(name));
  };
  const sought = search.trim();
  const names = [...new Set([...entries.keys(), ...shown])].filter((name) => !OWN_FIELDS.includes(name));
  // A key that no plugin declares, such as an override of a client's setting, gets a field when it is typed in full.
  if (/^\S+\.\S+$/.test(sought) && ![...names, ...OWN_FIELDS].includes(sought)) names.push(sought);
  const matching = sought
    ? names.filter((name) => name.toLowerCase().includes(sought.toLowerCase())).slice(0, MAX_SEARCH_RESULTS)
    : names.filter(matters);
  const fields = (keys: readonly string[]): JSX.Element[] =>
    keys.map((name) => (
      <Setting
        key={name}
        {...{ name, config, onValue }}
        entry={entries.get(name)}
        error={errorOf(name, config, checked)}
      />
    ));
  const connection = names.filter((name) => CONNECTION_KEYS.test(name) && (entries.has(name) || name in config));
  return (
    <>
      {connection.length > 0 && <Card title="Connection">{fields(connection)}</Card>}
      {children}
      <Card title="Settings">
        <TextField
          label="Find a setting"
          type="search"
          hint="The most important ones are shown. Search for another, or type any key in full."
          value={search}
          onInput={setSearch}
        />
        {fields(matching.filter((name) => !connection.includes(name)))}
      </Card>
    </>
  );
}
