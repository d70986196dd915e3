import { KAFKA_VERSION } from '../../support/versions.js';
import { abortable, withTimeout } from '../../support/waiting.js';
import { readTaskConfigs } from '../bodies.js';
import { type Call, ok, type Reply, type RestContext, type Route, route, type Session } from '../route.js';

const HEALTH_TIMEOUT_MS = 10_000;
/** Each task's config may be as large as a connector's. */
const MAX_TASK_CONFIGS_BYTES = 16_000_000;

async function health(call: Call, { started, coordination }: RestContext): Promise<Reply> {
  let hasStarted = false;
  const check = async (signal: AbortSignal): Promise<void> => {
    await abortable(started, signal);
    hasStarted = true;
    await coordination.settled(signal);
  };
  try {
    await withTimeout(HEALTH_TIMEOUT_MS, () => new Error('timed out'), check, call.signal);
    return ok({ status: 'healthy', message: 'Worker has completed startup and is ready to handle requests.' });
  } catch {
    return hasStarted
      ? { status: 500, body: { status: 'unhealthy', message: 'Worker is not a settled member of its group.' } }
      : { status: 503, body: { status: 'starting', message: 'Worker is still starting up.' } };
  }
}

async function requireSignature({ body, header, signal }: Call, { herder, coordination }: RestContext): Promise<void> {
  const { signed } = await coordination.settled(signal);
  if (signed) herder.leadership.signatures?.verify(body, header);
}

/** The worker itself, and the calls that other workers make to their leader. */
export const workerRoutes: readonly Route[] = [
  route('GET', '/', async (_call, { version, started }) =>
    ok({ version: KAFKA_VERSION, commit: `penstock-${version}`, kafka_cluster_id: await started }),
  ),
  route('GET', '/penstock/session', ({ callerName, isReadOnly }) =>
    ok({ name: callerName, role: isReadOnly ? 'readonly' : 'admin' } satisfies Session),
  ),
  { method: 'GET', path: '/health', early: true, handle: health },
  {
    method: 'POST',
    path: '/connectors/:name/tasks',
    maxBodyBytes: MAX_TASK_CONFIGS_BYTES,
    handle: async (call, context) => {
      await requireSignature(call, context);
      await context.herder.leadership.storeTasks(call.param('name'), readTaskConfigs(call.body), call.signal);
      return { status: 204 };
    },
  },
  route('PUT', '/connectors/:name/fence', async (call, context) => {
    await requireSignature(call, context);
    await context.herder.leadership.fence(call.param('name'), call.signal);
    return { status: 204 };
  }),
];
