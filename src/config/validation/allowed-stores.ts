import { pathProblems } from '../../api/allowed-paths.js';
import type { Config, ConfigProblem } from '../../api/index.js';
import { parseLoginModule } from '../../kafka/sasl/jaas.js';
import type { WorkerEnvironment } from '../effective/environment.js';

const STORE_KEY = /(^|\.)ssl\.(key|trust)store\.location$/;
const JAAS_KEY = /(^|\.)sasl\.jaas\.config$/;

/** A login that does not parse is refused elsewhere. A keytab needs no check: only the worker's own is ever read. */
function storesOfLogin(text: string): string[] {
  try {
    return [...parseLoginModule(text).options].flatMap(([option, value]) => (STORE_KEY.test(option) ? [value] : []));
  } catch {
    return [];
  }
}

/**
 * The key and trust stores that a connector names outside the allowed paths, under whatever prefix: its Kafka clients',
 * a converter's, a token endpoint's. The worker's own stores, which connectors inherit, may be anywhere.
 */
export function allowedStoreProblems({ settings }: WorkerEnvironment, connector: Config): ConfigProblem[] {
  const roots = settings['penstock.file.allowed.paths'];
  if (!roots) return [];
  return Object.entries(connector).flatMap(([key, value]) => {
    const paths = STORE_KEY.test(key) ? [value] : JAAS_KEY.test(key) ? storesOfLogin(value) : [];
    return paths.flatMap((path) => pathProblems(key, path, roots));
  });
}
