import { messageOf } from '../../api/index.js';
import { RequestError } from '../../cluster/error-codes.js';
import { deadLetterTopicOf } from '../../cluster/health/own-health.js';
import { requireConnector } from '../../cluster/herder/leadership.js';
import { isRemoteError } from '../../runtime/threads/remote-error.js';
import type { preview as previewTool } from '../../tools/preview/preview.js';
import { MAX_SAMPLES } from '../../tools/sample-record.js';
import type { TailCursor, tail as tailTool } from '../../tools/tail/tail.js';
import { asConfig, asObject, readJson } from '../bodies.js';
import {
  type Call,
  connectorOf,
  ok,
  type Reply,
  type RestContext,
  type Route,
  requireTopicTracking,
  route,
} from '../route.js';
import { withStoredSecrets } from '../security/hidden-secrets.js';

const DEFAULT_SAMPLES = 10;

function limitOf({ query }: Call): number {
  const text = query.get('limit') ?? String(DEFAULT_SAMPLES);
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_SAMPLES) return Number(text);
  throw new RequestError(400, `The limit must be a whole number from 1 to ${MAX_SAMPLES}`);
}

async function preview(call: Call, context: RestContext): Promise<Reply> {
  const { herder, host } = context;
  const limit = limitOf(call);
  const config = { name: 'preview', ...(await withStoredSecrets(call, context, asConfig(readJson(call.body)))) };
  // A preview holds nothing at the source, so it cannot be in another connector's way.
  const { configs } = (await herder.connectors.review(config, call.signal, true)).validation;
  const problems = configs.flatMap(({ value }) => value.errors);
  if (problems.length > 0) throw new RequestError(400, ['The config is invalid:', ...problems].join('\n'));
  try {
    return ok(await host.callTool<typeof previewTool>('preview', [config, limit], call.signal));
  } catch (error) {
    throw isRemoteError(error) ? new RequestError(400, error.message) : error;
  }
}

async function tables(call: Call, context: RestContext): Promise<Reply> {
  const config = { name: 'tables', ...(await withStoredSecrets(call, context, asConfig(readJson(call.body)))) };
  try {
    return ok(await context.host.call('listTables', [config], call.signal));
  } catch (error) {
    throw isRemoteError(error) ? new RequestError(400, error.message) : error;
  }
}

function cursorOf({ body }: Call): TailCursor | null {
  const { cursor = null } = body.length > 0 ? asObject(readJson(body), 'A request for records', ['cursor']) : {};
  if (cursor === null) return null;
  const offsets = asObject(cursor, 'The cursor');
  if (Object.values(offsets).every((offset) => typeof offset === 'string' && /^\d{1,19}$/.test(offset)))
    return offsets as TailCursor;
  throw new RequestError(400, 'The cursor must be the one from an earlier reply');
}

async function tail(call: Call, context: RestContext): Promise<Reply> {
  const { statuses, host } = context;
  const { name, config } = connectorOf(call, context);
  requireTopicTracking(context);
  const deadLetterTopic = deadLetterTopicOf(config, true);
  const used = [...new Set([...statuses.topics(name), ...(deadLetterTopic ? [deadLetterTopic] : [])])];
  const chosen = call.query.getAll('topic');
  const unused = chosen.find((topic) => !used.includes(topic));
  if (unused !== undefined) throw new RequestError(404, `The connector ${name} has not used the topic ${unused}`);
  const topics = used.filter((topic) => chosen.length === 0 || chosen.includes(topic));
  const request = { topics, last: limitOf(call), cursor: cursorOf(call) };
  return ok(await host.callTool<typeof tailTool>('tail', [config, request], call.signal));
}

async function deleteAndRelease({ param, signal }: Call, { herder, host, configs }: RestContext): Promise<Reply> {
  await configs.refresh(signal);
  const { name, config } = requireConnector(configs, param('name'));
  await herder.connectors.delete(name, signal);
  const others = [...configs.connectors.values()].map((other) => ({ ...other.config, name: other.name }));
  return host.call('releaseHoldings', [config, others], signal).then(
    () => ok({ released: true }),
    (error: unknown) => ok({ released: false, message: messageOf(error) }),
  );
}

/** Metrics, and what the command line needs beyond Connect's routes. */
export const operatorRoutes: readonly Route[] = [
  {
    method: 'GET',
    path: '/metrics',
    produces: 'text/plain; version=0.0.4; charset=utf-8',
    handle: async (call, context) => ok(await (await import('../metrics/scrape.js')).scrape(call, context)),
  },
  route('POST', '/penstock/preview', preview),
  route('POST', '/penstock/tables', tables),
  route('POST', '/penstock/connectors/:name/tail', tail),
  route('GET', '/penstock/connectors/:name/holdings', async (call, context) =>
    ok(await context.runtime.holdings(connectorOf(call, context).config, call.signal)),
  ),
  route('DELETE', '/penstock/connectors/:name', deleteAndRelease),
];
