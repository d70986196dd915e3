import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Config } from '../../api/settings.js';
import type { TableList } from '../../api/table-list.js';
import type { SnapshotView } from '../../rest/repair-views.js';
import { runAction } from '../client/actions.js';
import { call, penstockPath } from '../client/api.js';
import { useCluster } from '../client/cluster.js';
import { counted, dateAndTime } from '../client/format.js';
import { useLoaded, usePolled } from '../client/use-reading.js';
import { Button, Card, Checkbox, Form, Loaded, Notice, TextField } from '../widgets/controls.js';
import { Dialog } from '../widgets/dialog.js';
import { Badge, TableProgress } from '../widgets/health.js';
import { Pages } from '../widgets/pages.js';
import type { TabProps } from './tab.js';

const PAGE_SIZE = 10;

interface SnapshotsProps {
  readonly name: string;
  onChanged(): void;
}

/** Null if the connector has no tables to list. */
async function capturedTables(name: string, signal: AbortSignal): Promise<string[] | null> {
  const body = await call<Config>('GET', penstockPath(name, '/config'), { signal });
  const list = await call<TableList | null>('POST', '/penstock/tables', { body, signal });
  return list?.tables.filter(({ isRead }) => isRead).map((table) => table.name) ?? null;
}

function SnapshotForm({ name, tables, onChanged }: SnapshotsProps & { readonly tables: readonly string[] }) {
  const [chosen, setChosen] = useState<readonly string[]>([]);
  const [search, setSearch] = useState('');
  const [where, setWhere] = useState('');
  const [isAsking, setAsking] = useState(false);
  const start = (): Promise<boolean> =>
    runAction(`Starting a snapshot of ${name}`, async () => {
      await call('POST', penstockPath(name, '/snapshots'), { body: { tables: chosen, where: where.trim() || null } });
      setChosen([]);
      onChanged();
      return `Started a snapshot of ${counted(chosen.length, 'table')}.`;
    });
  const toggle = (table: string, isChecked: boolean): void =>
    setChosen(isChecked ? [...chosen, table] : chosen.filter((other) => other !== table));
  return (
    <Form onSubmit={() => setAsking(chosen.length > 0)}>
      {tables.length > PAGE_SIZE && <TextField label="Find a table" type="search" value={search} onInput={setSearch} />}
      <Pages items={tables.filter((table) => table.toLowerCase().includes(search.toLowerCase()))} size={PAGE_SIZE}>
        {(page) =>
          page.map((table) => (
            <Checkbox
              key={table}
              label={table}
              isChecked={chosen.includes(table)}
              onToggle={(isChecked) => toggle(table, isChecked)}
            />
          ))
        }
      </Pages>
      <TextField
        label="Only the rows where"
        placeholder="All rows"
        hint="A condition in SQL, such as id > 1000"
        value={where}
        onInput={setWhere}
      />
      <Button kind="primary" isDisabled={chosen.length === 0}>
        Send {chosen.length > 0 ? counted(chosen.length, 'table') : 'tables'} again
      </Button>
      {isAsking && (
        <Dialog
          title={`Send ${counted(chosen.length, 'table')} again?`}
          confirm="Send"
          onConfirm={start}
          onClose={() => setAsking(false)}
        >
          <p>{chosen.join(', ')}</p>
          <p>
            Every reader of the topics gets the rows. A Postgres table with no key gets a truncate first, which empties
            its copies until its rows have come.
          </p>
        </Dialog>
      )}
    </Form>
  );
}

function SendAgain(props: SnapshotsProps): JSX.Element {
  const tables = useLoaded(props.name, (signal) => capturedTables(props.name, signal));
  return (
    <Card title="Send tables again">
      <p class="soft">Changes go on flowing meanwhile.</p>
      <Loaded reading={tables}>
        {(names) =>
          names ? <SnapshotForm {...props} tables={names} /> : <p>This connector cannot send tables again.</p>
        }
      </Loaded>
    </Card>
  );
}

function Snapshot({ name, snapshot, onChanged }: SnapshotsProps & { readonly snapshot: SnapshotView }): JSX.Element {
  const { id, state, requestedAt, tables } = snapshot;
  const [label, doing, done] =
    state === 'running' ? ['Cancel', 'Cancelling', 'Cancelled'] : ['Dismiss', 'Dismissing', 'Dismissed'];
  const remove = (): Promise<boolean> =>
    runAction(`${doing} a snapshot of ${name}`, async () => {
      await call('DELETE', penstockPath(name, `/snapshots/${encodeURIComponent(id)}`));
      onChanged();
      return `${done} the snapshot.`;
    });
  return (
    <li>
      <div class="heading">
        <p>
          <Badge>{state}</Badge> <span class="soft">Asked for at {dateAndTime(requestedAt)}</span>
        </p>
        {useCluster().mayChange && <Button onPress={remove}>{label}</Button>}
      </div>
      <Pages items={tables} size={PAGE_SIZE}>
        {(page) =>
          page.map((table) => (
            <div key={table.table}>
              <TableProgress table={table} />
              {table.error && <Notice tone="bad">{table.error}</Notice>}
            </div>
          ))
        }
      </Pages>
    </li>
  );
}

export function SnapshotsTab({ connector: { name } }: TabProps): JSX.Element {
  const snapshots = usePolled(name, (signal) =>
    call<SnapshotView[]>('GET', penstockPath(name, '/snapshots'), { signal }),
  );
  const props = { name, onChanged: snapshots.reload };
  return (
    <div class="halves">
      {useCluster().mayChange && <SendAgain {...props} />}
      <Card title="Requested snapshots">
        <Loaded reading={snapshots}>
          {(all) => (
            <ul class="plain divided">
              {all.length === 0 && <li class="soft">There are none.</li>}
              {all.toReversed().map((snapshot) => (
                <Snapshot key={snapshot.id} {...props} snapshot={snapshot} />
              ))}
            </ul>
          )}
        </Loaded>
      </Card>
    </div>
  );
}
