import type { ConnectorState } from '../../storage/config-store.js';
import { formatTaskId } from '../../storage/task-id.js';
import { asConfig, asCreateRequest, readJson } from '../bodies.js';
import { type Call, connectorOf, ok, type Reply, type RestContext, type Route, route } from '../route.js';
import { infoView, statusView } from '../views.js';

function created(connector: ConnectorState, context: RestContext): Reply {
  // As on the JVM, the punctuation that a path may hold is left as it is.
  const segment = connector.name.replace(/[^$&+,=:@]+/g, encodeURIComponent);
  return { status: 201, body: infoView(connector, context), location: `/connectors/${segment}` };
}

function listConnectors({ query }: Call, context: RestContext): Reply {
  const { connectors } = context.configs;
  const expansions = query.getAll('expand');
  if (expansions.length === 0) return ok([...connectors.keys()]);
  const known = [...new Set(expansions)].filter((expansion) => expansion === 'info' || expansion === 'status');
  const entries = [...connectors.values()].flatMap((connector) => {
    const views = known.map((expansion) => [
      expansion,
      expansion === 'info' ? infoView(connector, context) : statusView(connector.name, context),
    ]);
    return views.some(([, view]) => view === null) ? [] : [[connector.name, Object.fromEntries(views)]];
  });
  return ok(Object.fromEntries(entries));
}

function tasksOf({ name, tasks }: ConnectorState) {
  return (tasks?.configs ?? []).map((config, task) => ({ id: { connector: name, task }, config }));
}

/** Connectors and their configs. */
export const connectorRoutes: readonly Route[] = [
  route('GET', '/connectors', listConnectors),
  route('POST', '/connectors', async ({ body, signal }, context) => {
    const { name, config, initialState } = asCreateRequest(readJson(body));
    return created(await context.herder.connectors.create(name, config, initialState, signal), context);
  }),
  route('GET', '/connectors/:name', (call, context) => ok(infoView(connectorOf(call, context), context))),
  route('DELETE', '/connectors/:name', async ({ param, signal }, { herder }) => {
    await herder.connectors.delete(param('name'), signal);
    return { status: 204 };
  }),
  route('GET', '/connectors/:name/config', (call, context) => ok(connectorOf(call, context).config)),
  route('PUT', '/connectors/:name/config', async ({ param, body, signal }, context) => {
    const result = await context.herder.connectors.put(param('name'), asConfig(readJson(body)), signal);
    return result.created ? created(result.connector, context) : ok(infoView(result.connector, context));
  }),
  route('PATCH', '/connectors/:name/config', async ({ param, body, signal }, context) =>
    ok(infoView(await context.herder.connectors.patch(param('name'), asConfig(readJson(body)), signal), context)),
  ),
  route('GET', '/connectors/:name/tasks', (call, context) => ok(tasksOf(connectorOf(call, context)))),
  // Kafka 4.0 dropped this route, but older clients call it.
  route('GET', '/connectors/:name/tasks-config', (call, context) =>
    ok(Object.fromEntries(tasksOf(connectorOf(call, context)).map(({ id, config }) => [formatTaskId(id), config]))),
  ),
];
