import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { splitList } from '../../api/setting.js';
import type { Config } from '../../api/settings.js';
import type { ListedTable, TableList } from '../../api/table-list.js';
import { call } from '../client/api.js';
import { count, counted } from '../client/format.js';
import { Card, Checkbox, type Choice, Select, TextField } from '../widgets/controls.js';
import { Pages } from '../widgets/pages.js';
import { configText } from './draft.js';
import type { ConfigProps } from './settings.js';
import { useAnswer } from './use-answer.js';

const PAGE_SIZE = 12;

function OrderColumns({ table, config, onValue }: ConfigProps & { readonly table: ListedTable }): JSX.Element {
  const chosen = splitList(config[table.orderKey] ?? '');
  const choose = (place: number, column: string): void =>
    onValue(table.orderKey, [...new Set(chosen.toSpliced(place, 1, column))].filter(Boolean).join(','));
  const columns = table.columns.map(({ name, type }): Choice => [name, `${name} (${type})`]);
  return (
    <div class="filters">
      {[...chosen, ''].map((column, place) => (
        <Select
          key={place}
          label={place === 0 ? `Sort ${table.name} by` : 'Then by'}
          choices={[['', 'Nothing'], ...columns]}
          value={column}
          onInput={(value) => choose(place, value)}
        />
      ))}
    </div>
  );
}

interface TablesProps extends ConfigProps {
  /** The config as it was when a field was last left. */
  readonly settled: Config;
  /** Tells the worker whose secrets the masks stand for. */
  readonly query: string;
}

/** The database's own tables to choose from. It shows nothing for a connector that lists none. */
export function Tables({ config, settled, query, onValue }: TablesProps): JSX.Element | null {
  const [search, setSearch] = useState('');
  const listing = useAnswer(config, (body, signal) =>
    call<TableList | null>('POST', `/penstock/tables${query}`, { body, signal }),
  );
  useEffect(() => void listing.ask(settled), [configText(settled)]);
  const { latest } = listing;
  if (!latest || (latest.value === null && !latest.error)) return null;
  if (latest.error || !latest.value) {
    return (
      <Card title="Tables">
        <p class="soft">They are listed here once the database answers.</p>
        <small>{listing.current?.error}</small>
      </Card>
    );
  }

  const { key, tables } = latest.value;
  const entries = new Set(splitList(config[key] ?? ''));
  // Only the connector knows which tables a pattern matches.
  const isListAsRead = entries.size > 0 && latest.config[key] === config[key];
  const isChosen = (table: ListedTable): boolean => entries.has(table.entry) || (isListAsRead && table.isRead);
  // The list may have patterns, and tables that are yet to be made. Only unticking what a pattern matches spells it out.
  const entriesAfter = (toggled: ListedTable, isChecked: boolean): string[] => {
    if (isChecked) return [...entries, toggled.entry];
    if (entries.has(toggled.entry)) return [...entries].filter((entry) => entry !== toggled.entry);
    return tables.filter((table) => table !== toggled && isChosen(table)).map(({ entry }) => entry);
  };
  const toggle = (table: ListedTable, isChecked: boolean): void => onValue(key, entriesAfter(table, isChecked).join());
  const row = (table: ListedTable): JSX.Element => {
    const isRead = entries.size === 0 ? table.isRead : isChosen(table);
    return (
      <li key={table.name}>
        <Checkbox label={table.name} isChecked={isChosen(table)} onToggle={(isChecked) => toggle(table, isChecked)} />
        {table.needs.map((need) => (
          <small key={need} class={isRead ? 'bad' : undefined}>
            {need}
          </small>
        ))}
        {table.notes.map((note) => (
          <small key={note}>{note}</small>
        ))}
        {isChosen(table) && table.columns.length > 0 && <OrderColumns {...{ table, config, onValue }} />}
      </li>
    );
  };
  return (
    <Card title="Tables">
      <p class="soft">
        {entries.size === 0
          ? `With none ticked, the connector reads ${count(tables.filter(({ isRead }) => isRead).length)} of these, and new ones too.`
          : `${count(tables.filter(isChosen).length)} of ${counted(tables.length, 'table')} ticked.`}
      </p>
      {tables.length > PAGE_SIZE && <TextField label="Find a table" type="search" value={search} onInput={setSearch} />}
      <Pages items={tables.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()))} size={PAGE_SIZE}>
        {(page) => <ul class="plain divided">{page.map(row)}</ul>}
      </Pages>
    </Card>
  );
}
