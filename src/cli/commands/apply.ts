import type { Config } from '../../api/index.js';
import type { ConfigValidation } from '../../config/validation/descriptions.js';
import type { CreateRequest } from '../../rest/bodies.js';
import { withoutInlineSecrets } from '../../tools/check/findings.js';
import type { Preview } from '../../tools/preview/preview.js';
import { connectorPath, type WorkerApi } from '../client/worker-api.js';
import { readConnectors } from '../files/config-files.js';
import { cliError } from '../terminal/error-codes.js';
import { print, printJson, sampleLines } from '../terminal/output.js';
import {
  type ClientCommand,
  type Invocation,
  reportOutcome,
  WAIT_HELP,
  WAIT_OPTION,
  wholeNumber,
} from './client-command.js';

const DEFAULT_PREVIEW_RECORDS = 3;

interface PlannedChange extends CreateRequest {
  readonly action: 'created' | 'updated' | 'unchanged';
  /** Keys alone, since values may be secrets, and without the salt that a hash mask has in its key. */
  readonly changedKeys: readonly string[];
}

async function planFor(api: WorkerApi, request: CreateRequest): Promise<PlannedChange> {
  const config: CreateRequest['config'] = { name: request.name, ...request.config };
  const stored = await api.find<Config>(connectorPath(request.name, '/config'));
  const changedKeys = stored ? Object.keys({ ...stored, ...config }).filter((key) => stored[key] !== config[key]) : [];
  return {
    ...request,
    config,
    changedKeys: changedKeys.map(withoutInlineSecrets),
    action: !stored ? 'created' : changedKeys.length > 0 ? 'updated' : 'unchanged',
  };
}

async function problemsOf(api: WorkerApi, { name, config }: PlannedChange): Promise<string[]> {
  const className = config['connector.class']?.trim();
  if (!className) return [`${name}: connector.class is missing.`];
  const path = `/connector-plugins/${encodeURIComponent(className)}/config/validate`;
  const { configs } = await api.json<ConfigValidation>('PUT', path, config);
  return configs.flatMap(({ value }) => value.errors.map((error) => `${name}: ${error}`));
}

async function dryRun(invocation: Invocation, { name, config, action, changedKeys }: PlannedChange): Promise<number> {
  const limit = wholeNumber(invocation, 'records', DEFAULT_PREVIEW_RECORDS);
  const none: Preview = { records: [], notes: [] };
  const { records, notes } =
    limit > 0 ? await invocation.api.json<Preview>('POST', `/penstock/preview?limit=${limit}`, config) : none;
  if (invocation.json) {
    printJson({ name, action, changedKeys, dryRun: true, records, notes });
    return 0;
  }
  print(`${name}: is valid, and would be ${action}${changedKeys.length > 0 ? ` (${changedKeys.join(', ')})` : ''}`);
  if (records.length > 0) print('Its first records, if it had no stored offsets:', ...records.flatMap(sampleLines));
  print(...notes);
  return 0;
}

async function applyChange(
  invocation: Invocation,
  { name, config, action, initialState }: PlannedChange,
): Promise<number> {
  const { api } = invocation;
  const state = initialState && initialState !== 'STARTED' ? { initial_state: initialState } : {};
  if (action === 'created') await api.text('POST', '/connectors', { name, config, ...state });
  if (action === 'updated') await api.text('PUT', connectorPath(name, '/config'), config);
  return reportOutcome(invocation, name, action, ['RUNNING', 'PAUSED', 'STOPPED']);
}

export const apply: ClientCommand = {
  help: `penstock apply [--dry-run] [--records N] [--wait SECONDS] FILE...

Creates or updates connectors from JSON, properties or YAML files, and waits until they
run. All are validated before any is changed. An unchanged one is not restarted.

  --dry-run       Changes nothing, and shows the first records as they would reach Kafka
  --records N     How many to show: ${DEFAULT_PREVIEW_RECORDS} by default, and 0 to validate only
${WAIT_HELP}`,
  operands: [1, Number.POSITIVE_INFINITY],
  options: { 'dry-run': { type: 'boolean' }, records: { type: 'string' }, ...WAIT_OPTION },
  async run(invocation) {
    const { api, operands, options } = invocation;
    const plans: PlannedChange[] = [];
    const problems: string[] = [];
    for (const request of await readConnectors(operands)) plans.push(await planFor(api, request));
    for (const plan of plans) problems.push(...(await problemsOf(api, plan)));
    if (problems.length > 0) throw cliError.REQUEST_REFUSED(['Nothing was changed.', ...problems].join('\n'));
    let code = 0;
    for (const plan of plans)
      code = Math.max(code, await (options['dry-run'] ? dryRun : applyChange)(invocation, plan));
    return code;
  },
};
