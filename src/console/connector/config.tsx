import type { JSX } from 'preact';
import type { Config } from '../../api/settings.js';
import { call, penstockPath } from '../client/api.js';
import { useCluster } from '../client/cluster.js';
import { useLoaded } from '../client/use-reading.js';
import { Editor } from '../editor/editor.js';
import { Card, Code, Loaded } from '../widgets/controls.js';
import type { TabProps } from './tab.js';

export function ConfigTab({ connector: { name } }: TabProps): JSX.Element {
  const { mayChange } = useCluster();
  const stored = useLoaded(name, (signal) => call<Config>('GET', penstockPath(name, '/config'), { signal }));
  return (
    <Loaded reading={stored}>
      {(config) =>
        mayChange ? (
          <Editor key={JSON.stringify(config)} initial={config} origin={name} isNew={false} onSaved={stored.reload} />
        ) : (
          <Card title="Config">
            <Code>{JSON.stringify(config, null, 2)}</Code>
          </Card>
        )
      }
    </Loaded>
  );
}
