import { isDeepStrictEqual } from 'node:util';
import type { PluginKind, PluginOf } from '../../api/index.js';
import { orBadRequest, RequestError } from '../../cluster/error-codes.js';
import { compareVersions, requireVersion } from '../../config/plugins/versions.js';
import { asConfig, readJson } from '../bodies.js';
import { type Call, flag, ok, type Reply, type RestContext, type Route, route } from '../route.js';

const CONNECTOR_KINDS: readonly PluginKind[] = ['sink', 'source'];
const LISTED_KINDS: readonly PluginKind[] = [
  ...CONNECTOR_KINDS,
  'transformation',
  'predicate',
  'converter',
  'header_converter',
];

/** What a Java plugin has if it tells no version. Connect leaves it out of the list. */
const NO_VERSION = 'undefined';

function listPlugins(call: Call, { catalog }: RestContext): Reply {
  const kinds = flag(call, 'connectorsOnly', true) ? CONNECTOR_KINDS : LISTED_KINDS;
  const byName = (a: PluginOf<PluginKind>, b: PluginOf<PluginKind>): number =>
    a.className === b.className ? compareVersions(a.version, b.version) : a.className < b.className ? -1 : 1;
  const listed = kinds
    .flatMap((kind) => catalog.ofKind(kind).sort(byName))
    .map(({ className, kind, version }) => ({
      class: className,
      type: kind,
      ...(version !== NO_VERSION && { version }),
    }));
  // A built-in and a jar may have the same class and version.
  return ok(listed.filter((plugin, index) => !isDeepStrictEqual(plugin, listed[index - 1])));
}

async function describePlugin({ param, query, signal }: Call, { catalog, host }: RestContext): Promise<Reply> {
  const name = param('plugin');
  const version = query.get('version') ?? '';
  const plugin = catalog.findAny(name, version);
  if (!plugin) throw new RequestError(404, `Unknown plugin ${name}.`);
  if (!LISTED_KINDS.includes(plugin.kind)) {
    const valid = 'sink, source, converter, header_converter, transformation, predicate';
    throw new RequestError(400, `Invalid plugin class ${name}. Valid types are ${valid}.`);
  }
  orBadRequest(() => requireVersion(plugin, version, catalog.versionsOf(plugin)));
  return ok(await host.describePlugin(name, signal, version));
}

async function validate({ param, body, signal }: Call, { herder }: RestContext): Promise<Reply> {
  const config = asConfig(readJson(body));
  const [included, requested] = [config['connector.class'], param('plugin')];
  const stem = (name: string): string => name.replace(/Connector$/, '');
  if (typeof included === 'string' && !stem(included.trim()).endsWith(stem(requested))) {
    throw new RequestError(400, `Included connector type ${included} does not match request type ${requested}`);
  }
  return ok(await herder.connectors.validate(config, signal));
}

export const pluginRoutes: readonly Route[] = [
  route('GET', '/connector-plugins', listPlugins),
  route('GET', '/connector-plugins/:plugin/config', describePlugin),
  route('PUT', '/connector-plugins/:plugin/config/validate', validate),
];
