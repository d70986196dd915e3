import type { JSX } from 'preact';
import { connectorAddress } from '../client/address.js';
import { useCluster, type WatchedConnector } from '../client/cluster.js';
import { changeConnectors } from '../client/lifecycle.js';
import { Button } from '../widgets/controls.js';
import { ConnectorBadges } from '../widgets/health.js';
import { ConfigTab } from './config.js';
import { DeadLettersTab } from './dead-letters.js';
import { DeleteButton } from './delete.js';
import { OffsetsTab } from './offsets.js';
import { RecordsTab } from './records.js';
import { SnapshotsTab } from './snapshots.js';
import { StatusTab } from './status.js';
import type { TabProps } from './tab.js';
import { VerifyTab } from './verify.js';

interface Tab {
  readonly path: string;
  readonly label: string;
  readonly only?: WatchedConnector['type'];
  /** Whether the worker refuses all of it to a read-only user. */
  readonly needsAdmin?: boolean;
  View(props: TabProps): JSX.Element;
}

const TABS: readonly Tab[] = [
  { path: '', label: 'Status', View: StatusTab },
  { path: 'config', label: 'Config', View: ConfigTab },
  { path: 'offsets', label: 'Offsets', View: OffsetsTab },
  { path: 'records', label: 'Records', View: RecordsTab, needsAdmin: true },
  { path: 'snapshots', label: 'Snapshots', View: SnapshotsTab, only: 'source' },
  { path: 'verify', label: 'Verify', View: VerifyTab, only: 'source' },
  { path: 'dead-letters', label: 'Dead letters', View: DeadLettersTab, only: 'sink' },
];

function Actions({ connector }: TabProps): JSX.Element {
  const { name, state } = connector;
  const isHalted = state === 'PAUSED' || state === 'STOPPED';
  return (
    <div class="buttons">
      {/* One button does both, so that the focus stays on it. */}
      <Button onPress={() => changeConnectors(isHalted ? 'resume' : 'pause', [name])}>
        {isHalted ? 'Resume' : 'Pause'}
      </Button>
      <Button onPress={() => changeConnectors('restart', [name])}>Restart</Button>
      <Button isDisabled={state === 'STOPPED'} onPress={() => changeConnectors('stop', [name])}>
        Stop
      </Button>
      <a class="button" href={`#/new?${new URLSearchParams({ clone: name })}`}>
        Clone
      </a>
      <DeleteButton connector={connector} />
    </div>
  );
}

export function ConnectorPage({ name, tab }: { readonly name: string; readonly tab: string }): JSX.Element {
  const { connectors, mayChange } = useCluster();
  const connector = connectors.find((each) => each.name === name);
  if (!connector) {
    return (
      <>
        <h1>{name}</h1>
        <p class="card empty">
          There is no connector of this name. <a href="#/">See all connectors</a>
        </p>
      </>
    );
  }
  const tabs = TABS.filter(
    ({ only = connector.type, needsAdmin }) => only === connector.type && (mayChange || !needsAdmin),
  );
  const current = tabs.find(({ path }) => path === tab) ?? (tabs[0] as Tab);
  return (
    <>
      <h1>{name}</h1>
      <div class="heading">
        <p>
          <ConnectorBadges connector={connector} /> <span class="soft">{connector.class}</span>
        </p>
        {mayChange && <Actions connector={connector} />}
      </div>
      <nav class="tabs" aria-label="Connector">
        {tabs.map(({ path, label }) => (
          <a key={path} href={connectorAddress(name, path)} aria-current={path === current.path ? 'page' : undefined}>
            {label}
          </a>
        ))}
      </nav>
      <current.View connector={connector} />
    </>
  );
}
