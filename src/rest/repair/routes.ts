import { randomUUID } from 'node:crypto';
import type { RequestedSnapshot, TaskReport } from '../../api/index.js';
import { RequestError } from '../../cluster/error-codes.js';
import { deadLetterTopicOf } from '../../cluster/health/own-health.js';
import { requireConnector } from '../../cluster/herder/leadership.js';
import { isRemoteError } from '../../runtime/threads/remote-error.js';
import type { ConnectorState } from '../../storage/config-store.js';
import type { JsonObject } from '../../support/json.js';
import { mergeSnapshots } from '../../support/resending.js';
import { requestedSnapshots } from '../../support/task-report.js';
import type { listDeadLetters } from '../../tools/dead-letters/list.js';
import type { ReplayRequest } from '../../tools/dead-letters/report.js';
import type { VerifyRequest } from '../../tools/verify/report.js';
import { asObject, readJson } from '../bodies.js';
import { type Call, connectorOf, loginHeader, ok, type Reply, type RestContext, type Route, route } from '../route.js';
import { operationRoutes } from './operations.js';
import { askTasks, callOwner, taskIdsOf, taskRequestRoute } from './task-requests.js';

/** The condition is part of each offset until its snapshot has ended. */
const MAX_CONDITION_LENGTH = 100_000;
const LIST_TIME_MS = 20_000;

const bad = (message: string): Error => new RequestError(400, message);

const bodyOf = ({ body }: Call, what: string, fields: readonly string[]): JsonObject =>
  body.length > 0 ? asObject(readJson(body, Number), what, fields) : {};

function textsIn(body: JsonObject, name: string): string[] {
  const value = body[name] ?? [];
  if (Array.isArray(value) && value.every((item) => typeof item === 'string' && item !== '')) return value;
  throw bad(`${name} must be a list of names.`);
}

function textIn(body: JsonObject, name: string): string | null {
  const value = body[name] ?? null;
  if (value === null || (typeof value === 'string' && value.trim() !== '' && !value.includes('\0'))) return value;
  throw bad(`${name} must be a text that is not empty, or be left out.`);
}

function flagIn(body: JsonObject, name: string): boolean {
  const value = body[name] ?? false;
  if (typeof value === 'boolean') return value;
  throw bad(`${name} must be true or false.`);
}

const kindOf = ({ catalog }: RestContext, { config }: ConnectorState): string | undefined =>
  catalog.findConnector(config['connector.class'] ?? '')?.kind;

function requireKind(context: RestContext, connector: ConnectorState, kind: 'source' | 'sink'): void {
  if (kindOf(context, connector) !== kind) throw bad(`The connector ${connector.name} is not a ${kind}.`);
}

function requireRunning(context: RestContext, { name, target }: ConnectorState): void {
  taskIdsOf(context, name);
  if (target === 'PAUSED') throw new RequestError(409, `The connector ${name} is paused. Resume it first.`);
}

async function listSnapshots(call: Call, context: RestContext): Promise<RequestedSnapshot[]> {
  const connector = connectorOf(call, context);
  requireKind(context, connector, 'source');
  const reports = await Promise.all(
    taskIdsOf(context, connector.name).map(
      async (id) =>
        (await context.herder.taskReport(id)) ??
        ((await callOwner(context, id, '', { headers: loginHeader(call), signal: call.signal })) as TaskReport),
    ),
  );
  if (reports.every((report) => report.requestedSnapshots === undefined)) {
    throw new RequestError(
      409,
      `The connector ${connector.name} is starting, or its plugin takes no requests for snapshots.`,
    );
  }
  const partial = reports.some((report) => report.requestedSnapshots === undefined);
  if (partial) throw new RequestError(409, `A task of ${connector.name} is starting.`);
  return mergeSnapshots(reports.flatMap(requestedSnapshots));
}

async function findSnapshot(call: Call, context: RestContext, id = call.param('id')): Promise<RequestedSnapshot> {
  const snapshot = (await listSnapshots(call, context)).find((each) => each.id === id);
  if (snapshot) return snapshot;
  throw new RequestError(404, `The connector ${call.param('name')} has no snapshot ${id}.`);
}

async function startSnapshot(call: Call, context: RestContext): Promise<Reply> {
  const connector = connectorOf(call, context);
  const body = bodyOf(call, 'A request for a snapshot', ['tables', 'where']);
  const snapshot = { id: randomUUID(), tables: textsIn(body, 'tables'), where: textIn(body, 'where') };
  if (snapshot.tables.length === 0) throw bad('Name at least one table in tables.');
  if ((snapshot.where?.length ?? 0) > MAX_CONDITION_LENGTH)
    throw bad(`The condition is longer than ${MAX_CONDITION_LENGTH} characters.`);
  requireKind(context, connector, 'source');
  requireRunning(context, connector);
  const caller = { login: loginHeader(call), signal: call.signal };
  try {
    await askTasks(context, connector.name, { kind: 'startSnapshot', snapshot }, caller);
  } catch (error) {
    // Another task may have taken its share.
    if (taskIdsOf(context, connector.name).length > 1) {
      await askTasks(context, connector.name, { kind: 'cancelSnapshot', id: snapshot.id }, caller).catch(() => {});
    }
    throw error;
  }
  return { status: 202, body: await findSnapshot(call, context, snapshot.id) };
}

async function cancelSnapshot(call: Call, context: RestContext): Promise<Reply> {
  const { id } = await findSnapshot(call, context);
  const connector = connectorOf(call, context);
  requireRunning(context, connector);
  await askTasks(
    context,
    connector.name,
    { kind: 'cancelSnapshot', id },
    { login: loginHeader(call), signal: call.signal },
  );
  return { status: 204 };
}

const verificationRoutes = operationRoutes<VerifyRequest>({
  name: 'verify',
  noun: 'verification',
  path: '/verification',
  async prepare(call, context) {
    const body = bodyOf(call, 'A request for a verification', ['copy', 'repair', 'topics', 'ignore', 'waitSeconds']);
    const { waitSeconds = null } = body;
    if (waitSeconds !== null && !(typeof waitSeconds === 'number' && /^\d{1,9}$/.test(String(waitSeconds)))) {
      throw bad('waitSeconds must be a whole number.');
    }
    const request = {
      copy: textIn(body, 'copy'),
      repair: flagIn(body, 'repair'),
      topics: textsIn(body, 'topics'),
      ignore: textsIn(body, 'ignore'),
      waitSeconds,
    };
    const source = connectorOf(call, context);
    const sink = request.copy === null ? null : requireConnector(context.configs, request.copy);
    requireKind(context, source, 'source');
    if (sink) requireKind(context, sink, 'sink');
    if (request.repair) requireRunning(context, source);
    return { request, args: [sink && { ...sink.config, name: sink.name }, request] };
  },
});

function sinkWithDeadLetters(call: Call, context: RestContext): ConnectorState {
  const connector = connectorOf(call, context);
  requireKind(context, connector, 'sink');
  if (deadLetterTopicOf(connector.config, true) !== null) return connector;
  throw bad(`The connector ${connector.name} has no errors.deadletterqueue.topic.name, and so no dead letters.`);
}

const replayRoutes = operationRoutes<ReplayRequest>({
  name: 'replay',
  noun: 'replay',
  path: '/dead-letters/replay',
  async prepare(call, context) {
    const request = { discard: flagIn(bodyOf(call, 'A request for a replay', ['discard']), 'discard') };
    const connector = sinkWithDeadLetters(call, context);
    if (!request.discard) requireRunning(context, connector);
    return { request, args: [request] };
  },
});

async function deadLetters(call: Call, context: RestContext): Promise<Reply> {
  const { config } = sinkWithDeadLetters(call, context);
  try {
    return ok(
      await context.host.callTool<typeof listDeadLetters>('listDeadLetters', [config, LIST_TIME_MS], call.signal),
    );
  } catch (error) {
    throw isRemoteError(error) && error.policy !== 'retry' ? bad(error.message) : error;
  }
}

export const repairRoutes: readonly Route[] = [
  route('POST', '/penstock/connectors/:name/snapshots', startSnapshot),
  route('GET', '/penstock/connectors/:name/snapshots', async (call, context) => ok(await listSnapshots(call, context))),
  route('GET', '/penstock/connectors/:name/snapshots/:id', async (call, context) =>
    ok(await findSnapshot(call, context)),
  ),
  route('DELETE', '/penstock/connectors/:name/snapshots/:id', cancelSnapshot),
  ...verificationRoutes,
  route('GET', '/penstock/connectors/:name/dead-letters', deadLetters),
  ...replayRoutes,
  taskRequestRoute,
];
