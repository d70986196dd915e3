import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { connectorAddress } from '../client/address.js';
import { rateOf, useCluster, type WatchedConnector } from '../client/cluster.js';
import { count, counted, lagText, shortClassName } from '../client/format.js';
import { type ChangeName, changeConnectors, subjectOf } from '../client/lifecycle.js';
import { Button, Checkbox, useKeptFocus } from '../widgets/controls.js';
import { ConfirmedButton } from '../widgets/dialog.js';
import { ConnectorBadges, Live } from '../widgets/health.js';
import { Pages } from '../widgets/pages.js';
import { Filters, matcherOf, urgencyOf } from './filter.js';

const PAGE_SIZE = 50;

function Totals(): JSX.Element {
  const { connectors, workers, isLive } = useCluster();
  const unhealthy = connectors.filter(({ problems }) => problems.length > 0).length;
  const rateOfAll = (type: string): string =>
    count(connectors.reduce((sum, connector) => sum + (connector.type === type ? (rateOf(connector) ?? 0) : 0), 0));
  const answering = workers.filter(({ reachable }) => reachable).length;
  const totals = [
    { label: 'With problems', figure: `${count(unhealthy)} of ${count(connectors.length)}`, isBad: unhealthy > 0 },
    { label: 'Workers answering', figure: `${answering} of ${workers.length}`, isBad: answering < workers.length },
    { label: 'Records a second in', figure: rateOfAll('source'), isBad: false },
    { label: 'Records a second out', figure: rateOfAll('sink'), isBad: false },
  ];
  return (
    <dl class="totals">
      {totals.map(({ label, figure, isBad }) => (
        <div class="card" key={label}>
          <dt>{label}</dt>
          <dd class={isBad && isLive ? 'bad' : undefined}>
            <Live>{figure}</Live>
          </dd>
        </div>
      ))}
    </dl>
  );
}

function BulkActions({ names }: { readonly names: readonly string[] }): JSX.Element {
  const isDisabled = names.length === 0;
  const button = (change: ChangeName, label: string): JSX.Element => (
    <Button isDisabled={isDisabled} onPress={() => changeConnectors(change, names)}>
      {label}
    </Button>
  );
  return (
    <div class="buttons bulk">
      <span class="soft">{count(names.length)} selected</span>
      {button('pause', 'Pause')}
      {button('resume', 'Resume')}
      {button('restart', 'Restart')}
      {button('stop', 'Stop')}
      <ConfirmedButton
        label="Delete"
        title={`Delete ${subjectOf(names)}?`}
        isDestructive
        isDisabled={isDisabled}
        onConfirm={() => changeConnectors('delete', names)}
      >
        <p>{names.join(', ')}</p>
        <p>
          Topics and offsets stay. So does a Postgres source's replication slot, which makes the server keep WAL until
          it is dropped. To drop it too, delete that connector from its own page.
        </p>
      </ConfirmedButton>
    </div>
  );
}

function ConnectorCells({ connector }: { readonly connector: WatchedConnector }): JSX.Element {
  const { name, type, tasks, problems, lag } = connector;
  const running = tasks.filter(({ state }) => state === 'RUNNING').length;
  return (
    <>
      <th scope="row">
        <a href={connectorAddress(name)}>{name}</a>
        <small>
          {shortClassName(connector.class)}, {type}
        </small>
      </th>
      <td class="health">
        <ConnectorBadges connector={connector} />
        {problems[0] && (
          <small class="clipped">
            {problems.length > 1 && `${counted(problems.length, 'problem')}. `}
            {problems[0].message}
          </small>
        )}
      </td>
      <td class="figure wide-only">
        <Live>{`${running} of ${tasks.length}`}</Live>
      </td>
      <td class="figure wide-only">
        <Live>{count(rateOf(connector))}</Live>
      </td>
      <td class="figure wide-only">
        <Live>{lagText(lag)}</Live>
      </td>
    </>
  );
}

export function ConnectorsPage({ query }: { readonly query: URLSearchParams }): JSX.Element {
  const { connectors, mayChange } = useCluster();
  const [selected, setSelected] = useState<ReadonlySet<string>>(new Set());
  useKeptFocus();
  const matching = connectors.filter(matcherOf(query)).sort((a, b) => urgencyOf(a) - urgencyOf(b));
  const names = matching.map(({ name }) => name);
  // An action never reaches a connector that the filters hide.
  const chosen = names.filter((name) => selected.has(name));
  const toggle = (name: string, isChecked: boolean): void =>
    setSelected(new Set(isChecked ? [...selected, name] : [...selected].filter((other) => other !== name)));

  const table = (page: readonly WatchedConnector[]): JSX.Element => (
    <table class="connectors">
      <thead>
        <tr>
          {mayChange && (
            <td class="select">
              <Checkbox
                label={`Select all ${counted(names.length, 'connector')}`}
                hidesLabel
                isChecked={chosen.length === names.length}
                onToggle={(isChecked) => setSelected(new Set(isChecked ? names : []))}
              />
            </td>
          )}
          <th>Connector</th>
          <th class="health">Health</th>
          <th class="figure wide-only">Tasks running</th>
          <th class="figure wide-only">Records a second</th>
          <th class="figure wide-only">Lag</th>
        </tr>
      </thead>
      <tbody>
        {page.map((connector) => (
          <tr key={connector.name}>
            {mayChange && (
              <td class="select">
                <Checkbox
                  label={`Select ${connector.name}`}
                  hidesLabel
                  isChecked={selected.has(connector.name)}
                  onToggle={(isChecked) => toggle(connector.name, isChecked)}
                />
              </td>
            )}
            <ConnectorCells connector={connector} />
          </tr>
        ))}
      </tbody>
    </table>
  );

  return (
    <>
      <h1>Connectors</h1>
      <Totals />
      {connectors.length === 0 ? (
        <p class="card empty">There are no connectors yet. {mayChange && <a href="#/new">Create the first</a>}</p>
      ) : (
        <div class="card">
          <Filters query={query} />
          {mayChange && <BulkActions names={chosen} />}
          {matching.length === 0 ? (
            <p class="empty">No connector matches.</p>
          ) : (
            <Pages key={String(query)} items={matching} size={PAGE_SIZE}>
              {table}
            </Pages>
          )}
        </div>
      )}
    </>
  );
}
