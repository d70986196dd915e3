import { orBadRequest, RequestError } from '../../cluster/error-codes.js';
import type { OffsetMove, RewindRequest } from '../../runtime/sink/sink-offsets.js';
import { formatOffsetMap } from '../../storage/offset-codec.js';
import { parseTypedTime } from '../../support/typed-time.js';
import { withTimeout } from '../../support/waiting.js';
import { asObject, readJson, readOffsets } from '../bodies.js';
import { askTasks } from '../repair/task-requests.js';
import { type Call, loginHeader, ok, type Reply, type RestContext, type Route, route } from '../route.js';

const COMMIT_TIMEOUT_MS = 2000;

function modified(verb: 'altered' | 'reset', isComplete: boolean): Reply {
  if (isComplete) return ok({ message: `The offsets for this connector have been ${verb} successfully` });
  return ok({
    message:
      `The Connect framework-managed offsets for this connector have been ${verb} successfully. However, if this ` +
      `connector manages offsets externally, they will need to be manually ${verb} in the system that the connector uses.`,
  });
}

export interface Rewind {
  /** The time as it was understood, or null for an end of the log. */
  readonly time: string | null;
  readonly partitions: readonly OffsetMove[];
}

function readRewind(body: Buffer): RewindRequest & { readonly dryRun: boolean } {
  const { to, topics = [], dryRun = false } = asObject(readJson(body), 'A rewind', ['to', 'topics', 'dryRun']);
  if (typeof to !== 'string') throw new RequestError(400, 'The field "to" must be earliest, latest or a time');
  if (typeof dryRun !== 'boolean') throw new RequestError(400, 'The field "dryRun" must be true or false');
  if (!Array.isArray(topics) || !topics.every((topic) => typeof topic === 'string')) {
    throw new RequestError(400, 'The field "topics" must be a list of names');
  }
  if (to === 'earliest' || to === 'latest') return { to, topics, dryRun };
  const now = Date.now();
  const time = orBadRequest(() => parseTypedTime(to, now));
  if (time <= now) return { to: time, topics, dryRun };
  throw new RequestError(
    400,
    `${new Date(time).toISOString()} is in the future: it is ${new Date(now).toISOString()} now. To skip all records, go to the latest offsets.`,
  );
}

/** A running sink commits only at intervals. One that cannot commit now is shown at its last commit. */
async function commitNow(call: Call, context: RestContext): Promise<void> {
  const ask = (signal: AbortSignal): Promise<unknown> =>
    askTasks(context, call.param('name'), { kind: 'flush' }, { login: loginHeader(call), signal });
  await withTimeout(COMMIT_TIMEOUT_MS, () => new Error('No answer'), ask, call.signal).catch(() => {});
}

async function rewind(call: Call, context: RestContext): Promise<Reply> {
  const { dryRun, ...request } = readRewind(call.body);
  if (dryRun) await commitNow(call, context);
  const partitions = await context.herder.offsets[dryRun ? 'planRewind' : 'rewind'](
    call.param('name'),
    request,
    call.signal,
  );
  return ok({
    time: typeof request.to === 'number' ? new Date(request.to).toISOString() : null,
    partitions,
  } satisfies Rewind);
}

export const offsetRoutes: readonly Route[] = [
  route('GET', '/connectors/:name/offsets', async ({ param, signal }, { herder }) => {
    // JSON.stringify can write neither an int64 nor `1.0`.
    const entries = (await herder.offsets.read(param('name'), signal)).map(
      ({ partition, offset }) => `{"partition":${formatOffsetMap(partition)},"offset":${formatOffsetMap(offset)}}`,
    );
    return ok(Buffer.from(`{"offsets":[${entries.join(',')}]}`));
  }),
  route('PATCH', '/connectors/:name/offsets', async ({ param, body, signal }, { herder }) => {
    return modified('altered', await herder.offsets.alter(param('name'), readOffsets(body), signal));
  }),
  route('DELETE', '/connectors/:name/offsets', async ({ param, signal }, { herder }) => {
    return modified('reset', await herder.offsets.reset(param('name'), signal));
  }),
  route('POST', '/penstock/connectors/:name/rewind', rewind),
];
