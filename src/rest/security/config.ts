import { BlockList, isIPv6 } from 'node:net';
import { type Config, type ConfigProblem, Settings, withPrefix } from '../../api/index.js';
import { listenersOf, wantsLogin } from '../../config/settings/listeners.js';
import { clientAuthSetting, type RestListener } from '../../config/settings/rest-settings.js';
import { workerSettings } from '../../config/settings/worker-settings.js';
import { type TlsSettings, tlsSettings } from '../../support/tls/settings.js';

export type ListenersKey = 'listeners' | 'admin.listeners';

const LISTENERS_KEYS: readonly ListenersKey[] = ['listeners', 'admin.listeners'];
const CLIENT_AUTH = 'ssl.client.auth';
const httpsSettings = new Settings({ ...tlsSettings.declarations, [CLIENT_AUTH]: clientAuthSetting });

export interface Https {
  /** What the listener's keys have before `ssl.`. */
  readonly prefix: string;
  readonly settings: TlsSettings & { readonly [CLIENT_AUTH]: string };
}

/** As on the JVM, if any key has the listeners' own prefix, all the `ssl.` keys without it are ignored. */
function httpsKeys(config: Config, key: ListenersKey): [keys: Config, prefix: string] {
  const prefix = `${key}.https.`;
  const own = withPrefix(config, prefix);
  return Object.keys(own).length > 0 ? [own, prefix] : [config, ''];
}

export function httpsOf(config: Config, key: ListenersKey): Https {
  const [keys, prefix] = httpsKeys(config, key);
  return { prefix, settings: httpsSettings.read(keys, prefix) };
}

export const isHttps = ({ scheme }: RestListener): boolean => scheme === 'https';

const problem = (key: string, predicate: string): ConfigProblem => ({ key, message: `${key} ${predicate}.` });

function httpsProblems(config: Config, key: ListenersKey): ConfigProblem[] {
  const problems = httpsSettings.check(...httpsKeys(config, key));
  if (problems.length > 0) return problems;
  const { prefix, settings } = httpsOf(config, key);
  if (!settings['ssl.keystore.location'] && !settings['ssl.keystore.key']) {
    problems.push(problem(`${prefix}ssl.keystore.location`, `is needed, since ${key} has an https:// address`));
  }
  const trusts = settings['ssl.truststore.location'] || settings['ssl.truststore.certificates'];
  if (settings[CLIENT_AUTH] === 'required' && !trusts) {
    const reason = 'is needed to demand client certificates, or any from a public authority would do';
    problems.push(problem(`${prefix}ssl.truststore.location`, reason));
  }
  return problems;
}

/** Settings that are each valid, but would together leave the API more open than they say. */
export function restProblems(config: Config): ConfigProblem[] {
  const settings = workerSettings.read(config);
  const secured = LISTENERS_KEYS.filter((key) => settings[key]?.some(isHttps));
  const problems = secured.flatMap((key) => httpsProblems(config, key));
  if (problems.length > 0) return problems;
  const demanding = secured.filter((key) => httpsOf(config, key).settings[CLIENT_AUTH] === 'required');
  for (const prefix of ['', ...LISTENERS_KEYS.map((key) => `${key}.https.`)]) {
    const meant = secured.filter((key) => prefix === '' || prefix === `${key}.https.`);
    const isHonoured = meant.some((key) => demanding.includes(key));
    if (config[prefix + CLIENT_AUTH]?.trim().toLowerCase() === 'required' && !isHonoured) {
      const remedy = "Use an https:// listener, and give this key the same prefix as that listener's other ssl. keys";
      problems.push(problem(prefix + CLIENT_AUTH, `is required, but applies to no listener. ${remedy}`));
    }
  }
  const advertised = settings['rest.advertised.listener'];
  // If the advertised port is set, the address may be a proxy's, and so need not match a listener.
  if (
    advertised &&
    !settings['rest.advertised.port'] &&
    !listenersOf(settings).some(({ scheme }) => scheme === advertised)
  ) {
    problems.push(problem('rest.advertised.listener', `is ${advertised}, but listeners has no such address`));
  }
  if (settings['penstock.rest.readonly.names'].length > 0 && !wantsLogin(settings)) {
    problems.push(
      problem('penstock.rest.readonly.names', 'needs penstock.rest.users.file or penstock.rest.tokens.file'),
    );
  }
  if (wantsLogin(settings) && !/^\s*sessioned\s*$/i.test(config['connect.protocol'] ?? 'sessioned')) {
    problems.push(
      problem('connect.protocol', 'must be sessioned when the API needs a login: workers sign their calls'),
    );
  }
  return problems;
}

export function isLoopback(address: string): boolean {
  const loopback = new BlockList();
  loopback.addSubnet('127.0.0.0', 8);
  loopback.addAddress('::1', 'ipv6');
  return loopback.check(address, isIPv6(address) ? 'ipv6' : 'ipv4');
}

/** `boundTo` is the listener's IP address. */
export function exposureWarning(
  config: Config,
  key: ListenersKey,
  listener: RestListener,
  boundTo: string,
): string | null {
  if (isLoopback(boundTo)) return null;
  const url = `${listener.scheme}://${listener.host}:${listener.port}`;
  if (wantsLogin(workerSettings.read(config))) {
    return isHttps(listener)
      ? null
      : `${url} takes passwords and tokens from the network unencrypted. Use https:// in ${key}.`;
  }
  if (isHttps(listener) && httpsOf(config, key).settings[CLIENT_AUTH] === 'required') return null;
  const risk = key === 'listeners' ? "read connectors' passwords and run connectors" : 'change log levels';
  return `${url} faces the network with no login: whoever reaches it can ${risk}. Set penstock.rest.users.file, or put 127.0.0.1 in ${key}.`;
}
