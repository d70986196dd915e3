import { configError } from '../error-codes.js';

const RELEASE_QUALIFIER = /^(final|ga|release)$/;

function segments(version: string): string[] {
  const parts = version.toLowerCase().split(/[.-]/);
  return parts.filter((part) => !RELEASE_QUALIFIER.test(part));
}

/** Maven's order, as far as plugin versions need it: numbers by value, and a qualifier before its release. */
export function compareVersions(left: string, right: string): number {
  const [a, b] = [segments(left), segments(right)];
  const rank = (part: string): number => (/^\d+$/.test(part) ? Number(part) : -1);
  for (let i = 0; i < Math.max(a.length, b.length); i++) {
    const [x = '0', y = '0'] = [a[i], b[i]];
    const order = rank(x) - rank(y) || (rank(x) < 0 ? x.localeCompare(y) : 0);
    if (order !== 0) return order;
  }
  return 0;
}

function withinBounds(version: string, range: string): boolean {
  const [lower = '', upper = lower] = range.slice(1, -1).split(',');
  const aboveLower = lower === '' || compareVersions(version, lower) >= (range.startsWith('[') ? 0 : 1);
  return aboveLower && (upper === '' || compareVersions(upper, version) >= (range.endsWith(']') ? 0 : 1));
}

const asRanges = (spec: string): string => (/^[[(]/.test(spec) ? spec : `[${spec},${spec}]`);

/** Whether the version is the one asked for, or lies in a Maven range such as `[3,4)`. */
export function hasVersion({ version }: { readonly version: string }, wanted: string): boolean {
  const spec = wanted.replace(/\s/g, '');
  if (spec === '' || spec === 'latest') return true;
  return (
    asRanges(spec)
      .match(/[[(][^[\]()]*[\])]/g)
      ?.some((range) => withinBounds(version, range)) ?? false
  );
}

/** Throws unless the plugin has the version. `installed` are all the versions of its class. */
export function requireVersion(
  plugin: { className: string; version: string },
  wanted: string,
  installed: readonly string[] = [plugin.version],
): void {
  if (hasVersion(plugin, wanted)) return;
  throw configError.PLUGIN_VERSION_MISMATCH(
    `Plugin ${plugin.className} not found that matches the version range ${asRanges(wanted.replace(/\s/g, ''))}, ` +
      `available versions: [${installed.join(', ')}]`,
  );
}
