import type { JSX } from 'preact';
import type { Config } from '../../api/settings.js';
import type { ConfigDiff } from '../../rest/routes/config.js';
import { call, penstockPath } from '../client/api.js';
import { useLoaded } from '../client/use-reading.js';
import { Loaded, Notice } from '../widgets/controls.js';
import { Dialog } from '../widgets/dialog.js';

interface ReviewProps {
  readonly name: string;
  readonly config: Config;
  readonly query: string;
  readonly isNew: boolean;
  onConfirm(): unknown;
  onClose(): void;
}

function Changes({ diff: { changes } }: { readonly diff: ConfigDiff }): JSX.Element {
  return (
    <table class="diff">
      <thead>
        <tr>
          <th>Key</th>
          <th>Value</th>
        </tr>
      </thead>
      <tbody>
        {changes.map((change) => (
          <tr key={change.key}>
            <td>{change.key}</td>
            <td>
              {change.old !== null && <del>{change.old}</del>}
              {change.new !== null && <ins>{change.new}</ins>}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Shows how the config differs from the one that is stored at this moment, before it is saved. */
export function Review({ name, config, query, isNew, onConfirm, onClose }: ReviewProps): JSX.Element {
  const diff = useLoaded(name, (signal) =>
    call<ConfigDiff>('POST', penstockPath(name, `/diff${query}`), { body: config, signal }),
  );
  const obstacles = {
    created: isNew ? null : 'This connector has been deleted meanwhile.',
    updated: isNew ? 'A connector of this name exists already.' : null,
    unchanged: isNew ? 'A connector of this name exists already.' : 'Nothing has changed.',
  };
  const obstacle = diff.value && obstacles[diff.value.action];
  const verb = isNew ? 'Create' : 'Save';
  return (
    <Dialog title={`${verb} ${name}?`} confirm={verb} isDisabled={obstacle !== null} {...{ onConfirm, onClose }}>
      <Loaded reading={diff}>
        {(value) => (obstacle ? <Notice tone="warn">{obstacle}</Notice> : <Changes diff={value} />)}
      </Loaded>
      {!isNew && obstacle === null && <p class="soft">Saving restarts the connector.</p>}
    </Dialog>
  );
}
