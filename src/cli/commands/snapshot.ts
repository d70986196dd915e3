import type { RequestedSnapshot } from '../../api/index.js';
import { connectorPath } from '../../support/connector-path.js';
import type { Progress } from '../../tools/operation.js';
import { UsageError } from '../terminal/command-line.js';
import { cliError } from '../terminal/error-codes.js';
import { count, indented, print, printJson } from '../terminal/output.js';
import type { ClientCommand, Invocation } from './client-command.js';
import { follow } from './follow.js';

const pathOf = (name: string, id?: string): string =>
  `/penstock${connectorPath(name, id === undefined ? '/snapshots' : `/snapshots/${encodeURIComponent(id)}`)}`;

function progressOf({ tables }: RequestedSnapshot): Progress {
  const reading = tables.find(({ state }) => state === 'reading');
  const sizes = tables.map(({ state, rowsDone, estimatedRows }) =>
    state === 'waiting' || state === 'reading' ? estimatedRows && Math.max(estimatedRows, rowsDone) : rowsDone,
  );
  return {
    step: reading ? `Sending ${reading.table}` : 'Waiting for an earlier snapshot',
    done: tables.reduce((sum, { rowsDone }) => sum + rowsDone, 0),
    total: sizes.includes(null) ? null : sizes.reduce((sum: number, size) => sum + (size ?? 0), 0),
  };
}

function linesOf({ id, state, tables }: RequestedSnapshot): string[] {
  const details = tables.flatMap(({ table, state, rowsDone, error }) => [
    ...(table ? [`  ${table}: ${state}, ${count(rowsDone)} ${rowsDone === 1 ? 'row' : 'rows'}`] : []),
    ...(error ? indented(error, '    ') : []),
  ]);
  return [`Snapshot ${id}: ${state}`, ...details];
}

function show({ json }: Invocation, snapshots: readonly RequestedSnapshot[]): void {
  if (json) snapshots.forEach(printJson);
  else print(...snapshots.flatMap(linesOf));
}

async function cancel(invocation: Invocation, name: string, ids: readonly string[]): Promise<number> {
  const { api } = invocation;
  const all = await api.json<RequestedSnapshot[]>('GET', pathOf(name));
  const unknown = ids.find((id) => !all.some((each) => each.id === id));
  if (unknown !== undefined) throw cliError.REQUEST_REFUSED(`The connector ${name} has no snapshot ${unknown}.`);
  const chosen = all.filter(({ id, state }) => (ids.length > 0 ? ids.includes(id) : state === 'running'));
  if (chosen.length === 0 && !invocation.json) print(`${name} has no running snapshot.`);
  for (const { id } of chosen) {
    await api.text('DELETE', pathOf(name, id));
    const after = await api.find<RequestedSnapshot>(pathOf(name, id));
    if (after) show(invocation, [after]);
    else if (invocation.json) printJson({ id, state: 'dismissed' });
    else print(`Snapshot ${id}: dismissed`);
  }
  return 0;
}

export const snapshot: ClientCommand = {
  help: `penstock snapshot [--where CONDITION] [--no-wait] NAME TABLE... | [--cancel] NAME [ID]...

Has a running source send tables again while their changes flow, and waits for the end. The snapshot survives a
restart of the worker, and goes on after Ctrl-C. With no table, lists the connector's snapshots.

  --where CONDITION  Only the rows that meet this SQL condition, which must not be able to change anything
  --no-wait          Returns once the request is stored
  --cancel           Cancels the snapshots with these ids, or all that are running. Dismisses one that was given up`,
  operands: [1, Number.POSITIVE_INFINITY],
  options: { where: { type: 'string' }, 'no-wait': { type: 'boolean' }, cancel: { type: 'boolean' } },
  async run(invocation) {
    const { api, options, json } = invocation;
    const [name = '', ...tables] = invocation.operands;
    const isStart = !options.cancel && tables.length > 0;
    if (!isStart && (options.where !== undefined || options['no-wait'])) {
      throw new UsageError('--where and --no-wait need a table, and do not go with --cancel.');
    }
    if (options.cancel) return cancel(invocation, name, tables);
    if (!isStart) {
      const all = await api.json<RequestedSnapshot[]>('GET', pathOf(name));
      if (all.length === 0 && !json) print(`${name} has no recent snapshot.`);
      show(invocation, all);
      return 0;
    }
    const started = await api.json<RequestedSnapshot>('POST', pathOf(name), { tables, where: options.where });
    const last = options['no-wait'] ? started : await follow(api, pathOf(name, started.id), started, progressOf);
    show(invocation, [last]);
    return last.state === 'failed' || last.state === 'cancelled' ? 1 : 0;
  },
};
