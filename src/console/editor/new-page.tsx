import type { JSX } from 'preact';
import type { Config } from '../../api/settings.js';
import { connectorAddress } from '../client/address.js';
import { call, penstockPath } from '../client/api.js';
import { useCluster } from '../client/cluster.js';
import { useLoaded } from '../client/use-reading.js';
import { Loaded, Notice } from '../widgets/controls.js';
import { Editor } from './editor.js';

export function NewConnectorPage({ clone }: { readonly clone: string | null }): JSX.Element {
  const { mayChange, refresh } = useCluster();
  const initial = useLoaded(clone ?? '', async (signal): Promise<Config> => {
    if (clone === null) return {};
    return { ...(await call<Config>('GET', penstockPath(clone, '/config'), { signal })), name: `${clone}-copy` };
  });
  const open = (name: string): void => {
    refresh();
    location.hash = connectorAddress(name);
  };
  return (
    <>
      <h1>{clone === null ? 'New connector' : `Clone of ${clone}`}</h1>
      {mayChange ? (
        <Loaded reading={initial}>{(config) => <Editor initial={config} origin={clone} isNew onSaved={open} />}</Loaded>
      ) : (
        <Notice tone="warn">You may look, but not create connectors.</Notice>
      )}
    </>
  );
}
