// What `apply` would do, which `diff` shows.
import type { Config } from '../../api/index.js';
import type { ConfigChange, ConfigDiff } from '../../rest/routes/config.js';
import { MASK } from '../../support/secret-keys.js';
import { withoutInlineSecrets } from '../../tools/check/findings.js';
import { connectorPath, RefusedError, type WorkerApi } from '../client/worker-api.js';
import type { FiledConnector } from '../files/config-files.js';
import { readConnectorFiles } from '../files/config-folders.js';
import { cliError } from '../terminal/error-codes.js';
import type { Invocation } from './client-command.js';

export const PATHS_HELP = `A PATH is a JSON, properties or YAML file, or a folder, whose files and subfolders are read.`;

export interface PlannedChange extends FiledConnector, Omit<ConfigDiff, 'action'> {
  /** `restarted` is for an unchanged config whose providers now give other values. */
  readonly action: ConfigDiff['action'] | 'restarted';
}

export interface Plan {
  /** Whether the worker lacks Penstock's routes. */
  readonly isJvm: boolean;
  readonly changes: readonly PlannedChange[];
  /** With `--prune`, the connectors that have no file. */
  readonly pruned: readonly string[];
  readonly passedOver: readonly string[];
}

/** A JVM worker cannot say which values are secret, so none is shown. */
async function diffOnJvm(api: WorkerApi, { name, config }: FiledConnector): Promise<ConfigDiff> {
  const stored = await api.find<Config>(connectorPath(name, '/config'));
  const changes = Object.keys({ ...stored, ...config })
    .filter((key) => stored?.[key] !== config[key])
    .map((key) => ({
      key: withoutInlineSecrets(key),
      old: stored?.[key] ? MASK : null,
      new: config[key] ? MASK : null,
    }));
  return { name, action: !stored ? 'created' : changes.length > 0 ? 'updated' : 'unchanged', changes, uncompared: [] };
}

async function planChange(api: WorkerApi, connector: FiledConnector, isJvm: boolean): Promise<PlannedChange> {
  if (isJvm) return { ...connector, ...(await diffOnJvm(api, connector)) };
  const path = `/penstock${connectorPath(connector.name)}`;
  const diff = await api.json<ConfigDiff>('POST', `${path}/diff`, connector.config);
  const isStale =
    diff.action === 'unchanged' && (await api.json<{ changed: boolean }>('GET', `${path}/secrets`)).changed;
  return { ...connector, ...diff, ...(isStale && { action: 'restarted' }) };
}

/** `stored` has the names of the cluster's connectors, by their composed forms. */
function fileProblem({ name, config }: FiledConnector, stored: ReadonlyMap<string, string[]>): string | null {
  if (!config['connector.class']?.trim()) return 'connector.class is missing.';
  // macOS may write ö as two characters, and the connector of that name would start with no offsets.
  if (stored.get(name.normalize())?.includes(name) === false) {
    return `The name ${name} looks like a stored connector's, but its accents are encoded another way. Copy the name from penstock list.`;
  }
  return config.name === name ? null : `The connector has two names, ${name} and ${config.name}. Keep one.`;
}

/** Names the file in the worker's complaint about a config. */
export function naming<T>({ path }: FiledConnector, request: Promise<T>): Promise<T> {
  return request.catch((error: unknown) => {
    const isAboutConfig = error instanceof RefusedError && [400, 413].includes(error.status);
    throw isAboutConfig ? new RefusedError(error.status, `${path}: ${error.message}`) : error;
  });
}

export async function readPlan({ api, operands, options }: Invocation): Promise<Plan> {
  const { connectors: given, passedOver } = await readConnectorFiles(operands);
  const connectors = given.map((one) => ({ ...one, config: { name: one.name, ...one.config } }));
  const stored = await api.json<string[]>('GET', '/connectors');
  const byForm = new Map<string, string[]>();
  for (const name of stored) byForm.set(name.normalize(), [...(byForm.get(name.normalize()) ?? []), name]);
  const problems = connectors.flatMap((one) => {
    const problem = fileProblem(one, byForm);
    return problem ? `${one.path}: ${problem}` : [];
  });
  if (problems.length > 0) throw cliError.REQUEST_REFUSED(['Nothing was changed.', ...problems].join('\n'));
  const { commit } = await api.json<{ commit?: string }>('GET', '/');
  const isJvm = !commit?.startsWith('penstock');
  const changes: PlannedChange[] = [];
  for (const connector of connectors) changes.push(await naming(connector, planChange(api, connector, isJvm)));
  const filed = new Set(connectors.map(({ name }) => name));
  const pruned = options.prune ? stored.filter((name) => !filed.has(name)).sort() : [];
  return { isJvm, changes, pruned, passedOver };
}

/** Quotes a value whose ends could not otherwise be seen. */
const visible = (value: string): string => (value === '' || value !== value.trim() ? JSON.stringify(value) : value);

export function changeLines({ key, old, new: next }: ConfigChange): string[] {
  const note = old === next ? '  (another secret)' : '';
  return [
    ...(old === null ? [] : [`  - ${visible(key)} = ${visible(old)}`]),
    ...(next === null ? [] : [`  + ${visible(key)} = ${visible(next)}${note}`]),
  ];
}

export const RESTART_REASON = 'since a config provider now gives another value';

export function pruneLines({ pruned, passedOver }: Plan, verb: string): string[] {
  const unread = pruned.length > 0 && passedOver.length > 0 ? [`Not read as connectors: ${passedOver.join(', ')}`] : [];
  return [...pruned.map((name) => `${name}: has no file, and ${verb} be deleted`), ...unread];
}
