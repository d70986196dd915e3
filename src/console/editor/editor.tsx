import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Config } from '../../api/settings.js';
import type { ValidationWithWarnings } from '../../rest/routes/config.js';
import type { Preview } from '../../tools/preview/preview.js';
import { runAction } from '../client/actions.js';
import { call, penstockPath } from '../client/api.js';
import { shortClassName } from '../client/format.js';
import { useLoaded } from '../client/use-reading.js';
import { Button, Card, type Choice, Form, Select, TextArea, TextField } from '../widgets/controls.js';
import { ConfirmedButton } from '../widgets/dialog.js';
import { configText, parseConfig, useDraft, withValue } from './draft.js';
import { PreviewView, Verdict } from './outcome.js';
import { Review } from './review.js';
import { errorOf, Settings } from './settings.js';
import { Tables } from './tables.js';
import { useAnswer } from './use-answer.js';

const PREVIEW_RECORDS = '3';

interface Plugin {
  readonly class: string;
  readonly type: string;
}

interface EditorProps {
  /** With masks in place of its secrets. */
  readonly initial: Config;
  /** The connector that is edited or cloned, whose secrets the masks stand for. */
  readonly origin: string | null;
  readonly isNew: boolean;
  onSaved(name: string): void;
}

/** A stored config may name its class by an alias, or name one that this worker lacks. */
function classChoices(plugins: readonly Plugin[], current: string): Choice[] {
  const known = new Map(
    plugins.map((plugin) => [plugin.class, `${shortClassName(plugin.class)} (${plugin.type}), ${plugin.class}`]),
  );
  return [...(known.has(current) ? [] : [[current, current || 'Choose…'] as const]), ...known];
}

export function Editor({ initial, origin, isNew, onSaved }: EditorProps): JSX.Element {
  const draft = useDraft(`${isNew ? 'new' : 'edit'} ${origin ?? ''}`, initial);
  const { config, json } = draft;
  const className = config['connector.class'] ?? '';
  const name = (isNew ? config.name?.trim() : origin) ?? '';
  const queryOf = (more: Record<string, string> = {}): string =>
    `?${new URLSearchParams({ ...(origin && { secretsFrom: origin }), ...more })}`;
  const post =
    <T,>(path: string) =>
    (body: Config, signal: AbortSignal): Promise<T> =>
      call<T>('POST', path, { body, signal });

  const plugins = useLoaded('plugins', (signal) => call<Plugin[]>('GET', '/connector-plugins', { signal })).value ?? [];
  const validation = useAnswer(config, post<ValidationWithWarnings>(`/penstock/validate${queryOf()}`));
  const preview = useAnswer(config, post<Preview>(`/penstock/preview${queryOf({ limit: PREVIEW_RECORDS })}`));
  const [isReviewing, setReviewing] = useState(false);

  // The worker is asked only when a field is left, or a half-typed password would be tried on the database.
  const [changes, setChanges] = useState(0);
  const [settled, setSettled] = useState(config);
  useEffect(() => setSettled(config), [changes]);
  useEffect(() => void (settled['connector.class'] && validation.ask(settled)), [configText(settled)]);
  const settle = (): void => setChanges((count) => count + 1);

  const passwords = validation.latest?.value?.configs.filter(({ definition }) => definition.type === 'PASSWORD');
  const update = (next: Config, text: string | null): void =>
    draft.update({ config: next, json: text }, new Set(passwords?.map(({ definition }) => definition.name)));
  const onValue = (key: string, value: string): void => update(withValue(config, key, value), null);
  const onJson = (text: string): void => {
    const parsed = parseConfig(text);
    update(typeof parsed === 'string' ? config : parsed, text);
  };
  const parsed = json === null ? config : parseConfig(json);
  const jsonError = typeof parsed === 'string' ? parsed : '';
  const isReady = className !== '' && name !== '' && !jsonError;

  const discard = (): void => {
    draft.discard();
    settle();
  };
  const save = (): Promise<boolean> =>
    runAction(`${isNew ? 'Creating' : 'Saving'} ${name}`, async () => {
      // What was valid a moment ago may have been refused now.
      const saving = call('PUT', penstockPath(name, `/config${queryOf({ create: String(isNew) })}`), { body: config });
      await saving.catch(async (error: unknown) => Promise.reject(await validation.ask(config).then(() => error)));
      draft.discard();
      onSaved(name);
      return `${isNew ? 'Created' : 'Saved'} ${name}.`;
    });

  const bound = (key: string) => ({
    value: config[key] ?? '',
    error: errorOf(key, config, validation.latest),
    onInput: (value: string): void => onValue(key, value),
  });
  const form = (
    <>
      <Card title="Connector">
        {isNew && <TextField label="Name" {...bound('name')} />}
        <Select label="Connector type" choices={classChoices(plugins, className)} {...bound('connector.class')} />
      </Card>
      {className && (
        <Settings key={className} {...{ config, onValue }} checked={validation.latest}>
          {settled['connector.class'] === className && <Tables {...{ config, settled, onValue }} query={queryOf()} />}
        </Settings>
      )}
    </>
  );
  const isSink = plugins.some((plugin) => plugin.class === className && plugin.type === 'sink');

  return (
    <>
      <Form class="halves editor" onSubmit={() => setReviewing(isReady)}>
        <div onChange={settle}>
          {json === null ? (
            form
          ) : (
            <Card title="JSON">
              <TextArea label="Config as JSON" rows={24} error={jsonError} value={json} onInput={onJson} />
            </Card>
          )}
        </div>
        <div class="sticky">
          <Card title={isNew ? 'Check and create' : 'Check and save'}>
            <div class="buttons">
              <Button kind="primary" isDisabled={!isReady}>
                {isNew ? 'Review and create' : 'Review and save'}
              </Button>
              {!isSink && (
                <Button isDisabled={!className || jsonError !== ''} onPress={() => preview.ask(config)}>
                  Preview
                </Button>
              )}
              <Button
                isDisabled={jsonError !== ''}
                onPress={() => update(config, json === null ? JSON.stringify(config, null, 2) : null)}
              >
                {json === null ? 'Edit as JSON' : 'Edit as a form'}
              </Button>
              <ConfirmedButton
                label="Discard"
                title="Discard what you have typed?"
                isDestructive
                isDisabled={!jsonError && configText(config) === configText(initial)}
                onConfirm={discard}
              >
                <p>The form goes back to how it began.</p>
              </ConfirmedButton>
            </div>
            {!className && <p class="soft">Choose a connector type.</p>}
            {className && !jsonError && <Verdict validation={validation} />}
            {preview.current && !preview.isAsking && !jsonError && <PreviewView answer={preview.current} />}
          </Card>
        </div>
      </Form>
      {isReviewing && (
        <Review {...{ name, config, isNew }} query={queryOf()} onConfirm={save} onClose={() => setReviewing(false)} />
      )}
    </>
  );
}
