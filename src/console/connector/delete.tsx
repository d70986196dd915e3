import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Holding } from '../../api/holdings.js';
import { runAction } from '../client/actions.js';
import { call, connectorPath, penstockPath } from '../client/api.js';
import { useCluster } from '../client/cluster.js';
import { size } from '../client/format.js';
import { useLoaded } from '../client/use-reading.js';
import { Button, Checkbox, Loaded } from '../widgets/controls.js';
import { Dialog } from '../widgets/dialog.js';
import type { TabProps } from './tab.js';

async function deleteAndRelease(name: string): Promise<string> {
  const { released, message } = await call<{ released: boolean; message?: string }>('DELETE', penstockPath(name));
  if (!released) throw new Error(`The connector is deleted, but its slot is not dropped. ${message}`);
  return `Deleted ${name}, and dropped its slot.`;
}

async function deleteOnly(name: string): Promise<string> {
  await call('DELETE', connectorPath(name));
  return `Deleted ${name}.`;
}

function DeleteDialog({ name, onClose }: { readonly name: string; onClose(): void }): JSX.Element {
  const { refresh } = useCluster();
  const holdings = useLoaded(name, (signal) => call<Holding[]>('GET', penstockPath(name, '/holdings'), { signal }));
  const [releases, setReleases] = useState(false);
  const remove = async (): Promise<void> => {
    if (await runAction(`Deleting ${name}`, () => (releases ? deleteAndRelease : deleteOnly)(name)))
      location.hash = '#/';
    refresh();
  };
  return (
    <Dialog title={`Delete ${name}?`} confirm="Delete" isDestructive onConfirm={remove} onClose={onClose}>
      <p>
        Its config is removed. Its topics and offsets stay, so a new connector of this name goes on where it stopped.
      </p>
      <Loaded reading={holdings}>
        {(found) =>
          found.length > 0 && (
            <>
              {found.map(({ name: holding, description, retainedBytes }) => (
                <p key={holding}>
                  <b>{holding}</b> keeps {size(retainedBytes)} now. {description}
                </p>
              ))}
              <Checkbox
                label="Drop the slot too. The changes that have not been read are then lost for good."
                isChecked={releases}
                onToggle={setReleases}
              />
            </>
          )
        }
      </Loaded>
    </Dialog>
  );
}

export function DeleteButton({ connector }: TabProps): JSX.Element {
  const [isAsking, setAsking] = useState(false);
  return (
    <>
      <Button onPress={() => setAsking(true)}>Delete</Button>
      {isAsking && <DeleteDialog name={connector.name} onClose={() => setAsking(false)} />}
    </>
  );
}
