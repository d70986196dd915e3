import { messageOf } from '../../api/index.js';
import { RequestError } from '../../cluster/error-codes.js';
import type { SubmittedConfig } from '../../cluster/herder/connector-admin.js';
import { requireConnector } from '../../cluster/herder/leadership.js';
import { workerIdOf, workerUrl } from '../../cluster/peer-client.js';
import { hasPlaceholder } from '../../config/plugins/placeholders.js';
import type { ConfigValidation } from '../../config/validation/descriptions.js';
import { connectorPath } from '../../support/connector-path.js';
import { withTimeout } from '../../support/waiting.js';
import { asConfig, readJson } from '../bodies.js';
import { restError } from '../error-codes.js';
import {
  type Call,
  connectorOf,
  flag,
  loginHeader,
  ok,
  type Reply,
  type RestContext,
  type Route,
  route,
} from '../route.js';
import { HiddenSecrets, withStoredSecrets } from '../security/hidden-secrets.js';

const PEER_TIMEOUT_MS = 10_000;

export interface ConfigChange {
  readonly key: string;
  /** Null where the config lacks the key. Both have their secrets hidden, so they may look the same. */
  readonly old: string | null;
  readonly new: string | null;
}

export interface ConfigDiff {
  readonly name: string;
  readonly action: 'created' | 'updated' | 'unchanged';
  /** By key. */
  readonly changes: readonly ConfigChange[];
  /** The keys whose secrets were not compared, since a read-only caller could otherwise test guesses. */
  readonly uncompared: readonly string[];
}

export interface ValidationWithWarnings extends ConfigValidation {
  /** What the connector finds odd but would run with, such as a table list that matches nothing yet. */
  readonly warnings: readonly string[];
}

async function diff(call: Call, context: RestContext): Promise<Reply> {
  const name = call.param('name');
  await context.configs.refresh(call.signal);
  const stored: SubmittedConfig | undefined = context.configs.connectors.get(name)?.config;
  const sent = { name, ...asConfig(readJson(call.body)) };
  const proposed: SubmittedConfig = call.isReadOnly ? sent : await withStoredSecrets(call, context, sent, name);
  const secrets = await HiddenSecrets.of([stored ?? {}, proposed], context, call);
  const [before, after] = [stored ?? {}, proposed].map(
    (config) => new Map(Object.entries(call.isReadOnly ? secrets.hide(config) : config)),
  ) as [Map<string, string | null>, Map<string, string | null>];
  const keys = [...new Set([...before.keys(), ...after.keys()])].sort();
  const shown = (key: string, value: string | null | undefined): string | null =>
    typeof value === 'string' ? secrets.hideValue(key, value) : null;
  const changes = keys
    .filter((key) => before.get(key) !== after.get(key))
    .map((key) => ({ key: secrets.hideKey(key), old: shown(key, before.get(key)), new: shown(key, after.get(key)) }));
  const isUncompared = (key: string): boolean =>
    before.get(key) === after.get(key) && secrets.isHidden(key, before.get(key) ?? '');
  const action = !stored ? 'created' : changes.length > 0 ? 'updated' : 'unchanged';
  return ok({
    name,
    action,
    changes,
    uncompared: call.isReadOnly ? keys.filter(isUncompared) : [],
  } satisfies ConfigDiff);
}

async function hiddenConfig(config: SubmittedConfig, context: RestContext, call: Call) {
  return (await HiddenSecrets.of([config], context, call)).hide(config);
}

async function save(call: Call, context: RestContext): Promise<Reply> {
  const { herder, configs } = context;
  const [name, { signal }] = [call.param('name'), call];
  await configs.refresh(signal);
  const config = await withStoredSecrets(call, context, asConfig(readJson(call.body)), name);
  const { connector, created } = flag(call, 'create')
    ? { connector: await herder.connectors.create(name, config, null, signal), created: true }
    : await herder.connectors.put(name, config, signal);
  return { status: created ? 201 : 200, body: await hiddenConfig(connector.config, context, call) };
}

async function validate(call: Call, context: RestContext): Promise<Reply> {
  const config = await withStoredSecrets(call, context, asConfig(readJson(call.body)));
  const { validation, warnings } = await context.herder.connectors.review(config, call.signal);
  const secrets = await HiddenSecrets.of([config], context, call);
  const configs = validation.configs.map(({ definition, value }) => ({
    definition,
    value: { ...value, value: value.value && secrets.hideValue(value.name, value.value) },
  }));
  return ok({ ...validation, configs, warnings } satisfies ValidationWithWarnings);
}

/** Each worker reads its own providers, so each that runs a part of the connector is asked. */
async function haveSecretsChanged(call: Call, context: RestContext): Promise<boolean> {
  const { herder, configs, statuses, peers, url } = context;
  const { name, config } = requireConnector(configs, call.param('name'));
  if (!Object.values(config).some(hasPlaceholder)) return false;
  if (await herder.haveSecretsChanged(name, call.signal)) return true;
  if (!flag(call, 'forward', true)) return false;
  const jobs = [...(statuses.all.get(name)?.values() ?? [])].filter(({ state }) => state !== 'UNASSIGNED');
  const others = new Set(jobs.map(({ workerId }) => workerId).filter((id) => id !== workerIdOf(url)));
  const path = `/penstock${connectorPath(name, '/secrets?forward=false')}`;
  const ask = async (id: string, signal: AbortSignal): Promise<boolean> => {
    const { status, body } = await peers.request(workerUrl(url, id, path), { headers: loginHeader(call), signal });
    // A JVM worker has no such route.
    if (status === 404) return false;
    if (status !== 200) throw restError.REPORT_UNAVAILABLE(`The worker ${id} answered ${status}: ${body}`);
    return JSON.parse(body.toString()).changed === true;
  };
  const timedOut = (): Error => restError.REPORT_UNAVAILABLE('A worker did not answer.');
  const askAll = (signal: AbortSignal) => Promise.all([...others].map((id) => ask(id, signal)));
  const answers = await withTimeout(PEER_TIMEOUT_MS, timedOut, askAll, call.signal).catch((error: unknown) => {
    throw new RequestError(503, `Cannot tell whether the secrets of ${name} have changed. ${messageOf(error)}`);
  });
  return answers.includes(true);
}

/** Configs for callers who need not see the secrets in them. */
export const configRoutes: readonly Route[] = [
  route('GET', '/penstock/connectors/:name/config', async (call, context) =>
    ok(await hiddenConfig(connectorOf(call, context).config, context, call)),
  ),
  route('PUT', '/penstock/connectors/:name/config', save),
  { method: 'POST', path: '/penstock/connectors/:name/diff', onlyReads: true, handle: diff },
  route('POST', '/penstock/validate', validate),
  route('GET', '/penstock/connectors/:name/secrets', async (call, context) =>
    ok({ changed: await haveSecretsChanged(call, context) }),
  ),
];
