import type { Rewind } from '../../rest/routes/offset.js';
import type { OffsetMove } from '../../runtime/sink/sink-offsets.js';
import { connectorPath } from '../client/worker-api.js';
import { parseFile } from '../files/config-files.js';
import { UsageError } from '../terminal/command-line.js';
import { count, print, printJson, table } from '../terminal/output.js';
import { type ClientCommand, type Invocation, WAIT_HELP, WAIT_OPTION } from './client-command.js';
import { awaitStates, healthLines } from './health.js';

const CHANGES = ['set', 'reset', 'to-time', 'to-earliest', 'to-latest'];

function moveRow({ topic, partition, from, to }: OffsetMove): string[] {
  const distance = from === null ? null : Number(BigInt(to) - BigInt(from));
  const effect = distance ? `${count(Math.abs(distance))} ${distance < 0 ? 'to read again' : 'skipped'}` : '';
  return [topic, String(partition), from ?? 'none', to, effect];
}

async function rewind({ api, options, json, waitMs }: Invocation, name: string): Promise<number> {
  const to = options['to-time'] ?? (options['to-earliest'] ? 'earliest' : 'latest');
  const dryRun = options['dry-run'] === true;
  const body = { to, topics: options.topic ?? [], dryRun };
  const { time, partitions } = await api.json<Rewind>('POST', `/penstock${connectorPath(name, '/rewind')}`, body);
  if (!json) {
    print(`${name}: ${dryRun ? 'would be moved' : 'moved'} to ${time ?? `the ${to} offsets`}`);
    print(...table([['TOPIC', 'PARTITION', 'FROM', 'TO', ''], ...partitions.map(moveRow)]).map((row) => `  ${row}`));
  }
  const { outcome, status } =
    dryRun || waitMs === 0
      ? { outcome: 'accepted', status: null }
      : await awaitStates(api, name, ['RUNNING', 'PAUSED', 'STOPPED'], waitMs);
  if (json) printJson({ name, time, partitions, dryRun, outcome, status });
  else if (status) print(...healthLines(status));
  return outcome === 'reached' || outcome === 'accepted' ? 0 : 1;
}

export const offsets: ClientCommand = {
  help: `penstock offsets [--set FILE | --reset | --to-time TIME | --to-earliest | --to-latest] NAME

Prints a connector's stored offsets as JSON. To set or reset them, stop the connector first.

  --set FILE      Stores the offsets in the file, which has the form that is printed
  --reset         Removes them all, so that the connector starts from the beginning

These move a sink. They stop it, and then put it back in the state that it had.

  --to-time TIME  To the first records from TIME on: 2026-03-01T14:30:00Z, or "90m ago"
  --to-earliest   To the first records that Kafka still has
  --to-latest     To the end, which skips the records that it has yet to write
  --topic TOPIC   Only in this topic. May be repeated
  --dry-run       Changes nothing, and shows the offsets
${WAIT_HELP}`,
  operands: [1, 1],
  options: {
    set: { type: 'string' },
    reset: { type: 'boolean' },
    'to-time': { type: 'string' },
    'to-earliest': { type: 'boolean' },
    'to-latest': { type: 'boolean' },
    topic: { type: 'string', multiple: true },
    'dry-run': { type: 'boolean' },
    ...WAIT_OPTION,
  },
  async run(invocation) {
    const { api, options } = invocation;
    const [name = ''] = invocation.operands;
    const chosen = CHANGES.filter((option) => options[option] !== undefined);
    if (chosen.length > 1) throw new UsageError(`Choose ${chosen.map((option) => `--${option}`).join(' or ')}.`);
    if (chosen[0]?.startsWith('to-')) return rewind(invocation, name);
    if (options.topic || options['dry-run']) {
      throw new UsageError('--topic and --dry-run go with --to-time, --to-earliest or --to-latest.');
    }
    const path = connectorPath(name, '/offsets');
    if (options.set !== undefined)
      await api.text('PATCH', path, await parseFile(String(options.set), (bytes) => bytes));
    if (options.reset) await api.text('DELETE', path);
    print(await api.text('GET', path));
    return 0;
  },
};
