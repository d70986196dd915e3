import type { ValidationWithWarnings } from '../../rest/routes/config.js';
import { Limiter } from '../../support/waiting.js';
import type { Preview } from '../../tools/preview/preview.js';
import { connectorPath, type WorkerApi } from '../client/worker-api.js';
import { warnOnTerminal } from '../files/config-files.js';
import { UsageError } from '../terminal/command-line.js';
import { cliError } from '../terminal/error-codes.js';
import { print, printError, printJson, sampleLines } from '../terminal/output.js';
import {
  awaitOutcome,
  type ClientCommand,
  type Invocation,
  WAIT_HELP,
  WAIT_OPTION,
  wholeNumber,
} from './client-command.js';
import { confirms, deleteConnector, isInteractive } from './lifecycle.js';
import {
  changeLines,
  naming,
  PATHS_HELP,
  type Plan,
  type PlannedChange,
  pruneLines,
  RESTART_REASON,
  readPlan,
} from './plan.js';

const DEFAULT_PREVIEW_RECORDS = 3;
const MAX_WAITS_AT_ONCE = 16;

async function problemsOf(api: WorkerApi, change: PlannedChange, isJvm: boolean): Promise<string[]> {
  const { name, path, config } = change;
  const className = encodeURIComponent(config['connector.class']?.trim() ?? '');
  const [method, route] = isJvm
    ? ['PUT', `/connector-plugins/${className}/config/validate`]
    : ['POST', '/penstock/validate'];
  const { configs, warnings = [] } = await naming(change, api.json<ValidationWithWarnings>(method, route, config));
  warnings.forEach(warnOnTerminal(path));
  return configs.flatMap(({ value }) => value.errors.map((error) => `${name}: ${error}`));
}

async function dryRun(invocation: Invocation, { name, config, action, changes }: PlannedChange): Promise<void> {
  const limit = wholeNumber(invocation, 'records', DEFAULT_PREVIEW_RECORDS);
  const none: Preview = { records: [], notes: [] };
  const { records, notes } =
    limit > 0 ? await invocation.api.json<Preview>('POST', `/penstock/preview?limit=${limit}`, config) : none;
  const shown = action === 'created' ? [] : changes;
  if (invocation.json) {
    printJson({ name, action, changedKeys: shown.map(({ key }) => key), changes, dryRun: true, records, notes });
    return;
  }
  print(`${name}: is valid, and would be ${action}${action === 'restarted' ? `, ${RESTART_REASON}` : ''}`);
  print(...shown.flatMap(changeLines));
  if (records.length > 0) print('Its first records, if it had no stored offsets:', ...records.flatMap(sampleLines));
  print(...notes);
}

async function submit({ api, json }: Invocation, change: PlannedChange, isJvm: boolean): Promise<void> {
  const { name, config, action, initialState } = change;
  const state = initialState && initialState !== 'STARTED' ? { initial_state: initialState } : {};
  if (action === 'created') await api.text('POST', '/connectors', { name, config, ...state });
  if (action === 'updated')
    await api.text('PUT', `${isJvm ? '' : '/penstock'}${connectorPath(name, '/config')}`, config);
  if (action === 'restarted') await api.text('POST', connectorPath(name, '/restart?includeTasks=true'));
  if (!json) print(`${name}: ${action}${action === 'restarted' ? `, ${RESTART_REASON}` : ''}`);
}

async function applyAll(invocation: Invocation, { changes, isJvm }: Plan): Promise<number> {
  for (const change of changes) await naming(change, submit(invocation, change, isJvm));
  const waits = new Limiter(MAX_WAITS_AT_ONCE);
  const waiting = changes.map(({ name, action }) =>
    waits.run(() => awaitOutcome(invocation, name, action, ['RUNNING', 'PAUSED', 'STOPPED'])),
  );
  return (await Promise.all(waiting)).reduce((code, report) => Math.max(code, report()), 0);
}

async function confirmPruning(invocation: Invocation, plan: Plan): Promise<void> {
  if (plan.pruned.length === 0) return;
  for (const line of pruneLines(plan, 'will')) (invocation.json ? printError : print)(line);
  if (invocation.options.yes || !isInteractive(invocation) || (await confirms('Go on?'))) return;
  throw cliError.COMMAND_CANCELLED('Nothing was changed.');
}

export const apply: ClientCommand = {
  help: `penstock apply [--dry-run] [--records N] [--prune [--yes] [--drop-slot]] [--wait SECONDS] PATH...

Creates or updates connectors, and waits until they run. All are validated before any is
changed. An unchanged one is restarted only if its config providers now give other values.
${PATHS_HELP}

  --dry-run       Changes nothing, and shows what would change and the first records
  --records N     How many to show: ${DEFAULT_PREVIEW_RECORDS} by default, and 0 to validate only
  --prune         Shows the connectors that have no file, and deletes them once the others run
  -y, --yes       Does not ask first, as happens when there is no terminal
  --drop-slot     Drops the replication slots of the connectors that are pruned
${WAIT_HELP}`,
  operands: [1, Number.POSITIVE_INFINITY],
  options: {
    'dry-run': { type: 'boolean' },
    records: { type: 'string' },
    prune: { type: 'boolean' },
    yes: { type: 'boolean', short: 'y' },
    'drop-slot': { type: 'boolean' },
    ...WAIT_OPTION,
  },
  async run(invocation) {
    const { api, options, json } = invocation;
    if (options['drop-slot'] && !options.prune) throw new UsageError('--drop-slot goes with --prune.');
    const plan = await readPlan(invocation);
    const problems: string[] = [];
    for (const change of plan.changes) problems.push(...(await problemsOf(api, change, plan.isJvm)));
    if (problems.length > 0) throw cliError.REQUEST_REFUSED(['Nothing was changed.', ...problems].join('\n'));
    if (options['dry-run']) {
      for (const change of plan.changes) await dryRun(invocation, change);
      if (json) for (const name of plan.pruned) printJson({ name, action: 'deleted', dryRun: true });
      else print(...pruneLines(plan, 'would'));
      return 0;
    }
    await confirmPruning(invocation, plan);
    let code = await applyAll(invocation, plan);
    if (code !== 0) {
      if (plan.pruned.length > 0)
        printError('penstock: Nothing was pruned, since a connector is not running as it should.');
      return code;
    }
    for (const name of plan.pruned) code = Math.max(code, await deleteConnector(invocation, name));
    return code;
  },
};
