import { STATUS_CODES } from 'node:http';
import express, { type Express, type NextFunction, type Request, type Response } from 'express';
import { ConnectError, messageOf } from '../../api/index.js';
import { RequestError, WrongWorkerError } from '../../cluster/error-codes.js';
import { nameInPath } from '../../support/connector-path.js';
import { traceOf } from '../../support/trace.js';
import { abortable, withTimeout } from '../../support/waiting.js';
import { MAX_BODY_BYTES } from '../bodies.js';
import { consoleRoutes } from '../console/routes.js';
import { openApiRoute } from '../openapi/document.js';
import { repairRoutes } from '../repair/routes.js';
import { type Call, loginHeader, type Reply, type RestContext, type Route } from '../route.js';
import { configRoutes } from '../routes/config.js';
import { connectorRoutes } from '../routes/connector.js';
import { healthRoutes } from '../routes/health.js';
import { lifecycleRoutes } from '../routes/lifecycle.js';
import { loggerRoutes } from '../routes/logger.js';
import { offsetRoutes } from '../routes/offset.js';
import { operatorRoutes } from '../routes/operator.js';
import { pluginRoutes } from '../routes/plugin.js';
import { reportRoutes } from '../routes/report.js';
import { workerRoutes } from '../routes/worker.js';
import type { ListenersKey } from '../security/config.js';
import { cors } from '../security/cors.js';
import { refuseForeignHosts, refuseOtherSites } from '../security/cross-site.js';
import type { Guard } from '../security/guard.js';
import type { BoundListener } from './listeners.js';

const REQUEST_TIMEOUT_MS = 90_000;

export const ROUTES: readonly Route[] = [
  ...workerRoutes,
  ...connectorRoutes,
  ...lifecycleRoutes,
  ...offsetRoutes,
  ...pluginRoutes,
  ...loggerRoutes,
  ...reportRoutes,
  ...healthRoutes,
  ...configRoutes,
  ...consoleRoutes,
  ...operatorRoutes,
  ...repairRoutes,
  openApiRoute,
];

const httpError = (status: number): RequestError => new RequestError(status, `HTTP ${status} ${STATUS_CODES[status]}`);

function send(
  request: Request,
  response: Response,
  { status, body, location }: Reply,
  type = 'application/json',
): void {
  if (location !== undefined) response.setHeader('Location', `${request.protocol}://${request.host}${location}`);
  if (body === undefined) {
    response.status(status).end();
    return;
  }
  const json = Buffer.isBuffer(body) ? body : Buffer.from(JSON.stringify(body));
  response.writeHead(status, { 'Content-Type': type, 'Content-Length': json.length }).end(json);
}

function checkMediaTypes(route: Route, request: Request, body: Buffer): void {
  if (body.length > 0 && request.get('content-type') && !request.is('json')) throw httpError(415);
  if (!route.produces && !request.accepts('json')) throw httpError(406);
}

async function serve(
  route: Route,
  request: Request,
  context: RestContext,
  guard: Guard | null,
  signal: AbortSignal,
): Promise<Reply> {
  const body: Buffer = Buffer.isBuffer(request.body) ? request.body : Buffer.alloc(0);
  checkMediaTypes(route, request, body);
  const queryStart = request.url.indexOf('?');
  const call: Call = {
    param: (name) => nameInPath(String(request.params[name])),
    header: (name) => request.get(name),
    query: new URLSearchParams(queryStart < 0 ? '' : request.url.slice(queryStart)),
    body,
    callerName: guard?.callerName(request) ?? null,
    isReadOnly: guard?.isReadOnly(request) ?? false,
    signal,
  };
  if (!route.early) await abortable(context.started, signal);
  const handle = (): Promise<Reply> => handleOrForward(route, request, call, context);
  return guard ? guard.serve(request, call, context, handle) : handle();
}

/** Passes a request on if only another worker can serve it. Two hops reach a job's owner by way of the leader. */
async function handleOrForward(route: Route, request: Request, call: Call, context: RestContext): Promise<Reply> {
  try {
    return await route.handle(call, context);
  } catch (error) {
    const forward = call.query.get('forward')?.toLowerCase();
    const mayForward = forward === undefined || forward === 'true';
    if (!(error instanceof WrongWorkerError) || error.workerUrl === null || !mayForward) throw error;
    const url = new URL(error.workerUrl);
    url.pathname = request.path;
    url.search = call.query.toString();
    url.searchParams.set('forward', String(forward === undefined));
    const { peers, configs } = context;
    const forwarded = { method: request.method, headers: loginHeader(call), body: call.body, signal: call.signal };
    const { status, headers, body } = await peers.request(url, forwarded);
    // The client's next request to this worker should see its change.
    await configs.refresh(call.signal);
    const location = headers.location === undefined ? undefined : new URL(headers.location, url).pathname;
    return { status, body: body.length > 0 ? body : undefined, location };
  }
}

function errorReply(error: unknown, { logging }: RestContext): Reply {
  const reply = (status: number, message: string): Reply => ({ status, body: { error_code: status, message } });
  const { status, limit } = error as { status?: unknown; limit?: unknown };
  if (error instanceof RequestError) return reply(error.status, error.message);
  if (status === 413) return reply(413, `The body is larger than the limit of ${limit} bytes`);
  // Express gives its own errors, such as for a malformed URL or encoding, a status of 4xx.
  if (typeof status === 'number' && status >= 400 && status < 500) return reply(status, messageOf(error));
  if (!(error instanceof ConnectError)) logging.write('error', 'penstock.rest', traceOf(error));
  return reply(500, messageOf(error));
}

function routesOf(listeners: ListenersKey, { settings }: RestContext): readonly Route[] {
  if (listeners === 'admin.listeners') return loggerRoutes;
  return settings['admin.listeners'] === null ? ROUTES : ROUTES.filter((route) => !loggerRoutes.includes(route));
}

/** The REST API, open to all where there is no guard. Requests end early once `stopping` aborts. */
export function createApp(
  context: RestContext,
  listener: BoundListener,
  guard: Guard | null,
  stopping: AbortSignal,
): Express {
  const app = express().disable('x-powered-by').disable('etag').enable('case sensitive routing');
  const routes = routesOf(listener.key, context);
  const timedOut = (): Error => new RequestError(500, 'Request timed out. Check that the worker can reach Kafka.');

  for (const check of refuseForeignHosts(context.settings, listener)) app.use(check);
  if (context.settings['access.control.allow.origin'].length > 0) app.use(cors(context.settings));
  app.use(refuseOtherSites);
  for (const route of routes) {
    const readBody = express.raw({ type: () => true, limit: route.maxBodyBytes ?? MAX_BODY_BYTES });
    const method = route.method.toLowerCase() as Lowercase<Route['method']>;
    app[method](route.path, guard?.admit(route) ?? [], readBody, async (request: Request, response: Response) => {
      const work = (signal: AbortSignal): Promise<Reply> => serve(route, request, context, guard, signal);
      const reply = await withTimeout(REQUEST_TIMEOUT_MS, timedOut, work, stopping);
      send(request, response, reply, reply.status < 300 ? route.produces : undefined);
    });
  }
  if (guard) app.use(guard.admit());
  for (const path of new Set(routes.map((route) => route.path))) {
    const methods = routes.filter((route) => route.path === path).map((route) => route.method);
    const allowed = [...(methods.includes('GET') ? ['HEAD'] : []), ...methods, 'OPTIONS'];
    // A route's `all` is one layer, whereas the app's makes one for each of HTTP's 35 methods.
    app.route(path).all((request, response) => {
      response.setHeader('Allow', allowed.join(','));
      if (request.method !== 'OPTIONS') throw httpError(405);
      response.setHeader('Content-Type', 'text/plain').end(allowed.join(', '));
    });
  }
  app.use(() => {
    throw httpError(404);
  });
  app.use((error: unknown, request: Request, response: Response, _next: NextFunction) => {
    send(request, response, errorReply(error, context));
  });
  return app;
}
