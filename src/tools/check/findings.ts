import type { ChangedDefault, Config, ConfigProblem } from '../../api/index.js';
import { hasPlaceholder } from '../../config/plugins/placeholders.js';
import type { PluginCatalog } from '../../config/plugins/plugin-catalog.js';

export interface Finding {
  /**
   * `problem`: Penstock cannot run it. `risk`: the two kinds of worker would differ. `unread`: nothing is known.
   * `default`: they differ on purpose, and for every config that leaves the key unset.
   */
  readonly level: 'problem' | 'risk' | 'unread' | 'default' | 'note';
  readonly key: string | null;
  readonly message: string;
  /** For a `default`: the value of `key` that keeps things as they are, if there is one. */
  readonly value?: string | null;
}

export interface CheckResult {
  readonly kind: 'worker' | 'connector' | 'cluster' | 'file';
  readonly name: string;
  /** The file or cluster that it came from. */
  readonly source: string;
  readonly findings: readonly Finding[];
}

/** What the configs are checked for. `files` asks only whether Penstock can run them. */
export interface CheckContext {
  readonly direction: 'takeover' | 'hand-back' | 'files';
  /** The plugins that Penstock would have. */
  readonly catalog: PluginCatalog;
  /** Those of them that ship with Penstock, and so have a counterpart on the JVM. */
  readonly builtIn: PluginCatalog;
  /** The class names that a JVM worker has, if one was named. */
  readonly jvmPlugins: ReadonlySet<string> | null;
}

const HIDDEN = '[hidden]';
const SECRET_KEY =
  /password|passwd|secret|token|jaas|credential|user\.info|(?:keystore|private|api|credentials)[._]?key/i;
const SECRETS_IN_TEXT = [
  /(:\/\/[^\s/:@]*:)\S+(?=@)/g,
  /((?:password|passwd|pwd|secret|token)\w*=)(?:"[^"]*"|'[^']*'|[^\s&;]+)/gi,
  /(\.with\.salt\.)[^\s:]+/g,
];

export function withoutInlineSecrets(text: string): string {
  return SECRETS_IN_TEXT.reduce((rest, pattern) => rest.replace(pattern, `$1${HIDDEN}`), text);
}

export function finding(level: Finding['level'], message: string, key: string | null = null): Finding {
  return { level, key: key && withoutInlineSecrets(key), message: withoutInlineSecrets(message) };
}

export function defaultFinding({ key, value, message }: ChangedDefault): Finding {
  return { ...finding('default', message, key), value };
}

/** A way in which the two kinds of worker would treat the config differently. */
export function difference({ direction }: CheckContext, message: string, key: string | null = null): Finding {
  return finding(direction === 'files' ? 'note' : 'risk', message, key);
}

/** The plugin if it is one that ships with Penstock. A jar behaves as it does on the JVM. */
export function ifBuiltIn<P>({ builtIn }: CheckContext, plugin: P | undefined): P | undefined {
  return builtIn.all.some((each) => each === plugin) ? plugin : undefined;
}

/** The list of installed plugins is too long to repeat for each connector. */
const INSTALLED_PLUGINS = / Installed are: [\w.$, ]+$/;

/** A check reads no secret, so it cannot judge a value that a config provider gives. */
export function problemFindings(problems: readonly ConfigProblem[], config: Config): Finding[] {
  return problems.map(({ key, message }) => {
    const value = config[key]?.trim() ?? '';
    // The message about a secret does not quote it. If it begins with plain text, the fault may lie in that.
    const isHidden = value.startsWith('${') && message.includes(`value ${HIDDEN} `);
    if (hasPlaceholder(value) && (message.includes(value) || isHidden)) {
      return finding('note', `${key} holds a placeholder, so its value was not checked.`, key);
    }
    const text = message.replace(INSTALLED_PLUGINS, '');
    // A problem quotes the value at fault. Reports are pasted into tickets, so they must not quote a secret.
    const isSecret = value && SECRET_KEY.test(key);
    return finding('problem', isSecret ? text.replace(`value ${value} `, `value ${HIDDEN} `) : text, key);
  });
}

/** A client's `security.protocol` goes with its JAAS config, or the next check would find that the login is missing. */
export function withoutKeys(config: Config, problems: readonly ConfigProblem[]): Config {
  const keys = problems.flatMap(({ key }) => [key, key.replace(/sasl\.jaas\.config$/, 'security.protocol')]);
  return Object.fromEntries(Object.entries(config).filter(([name]) => !keys.includes(name)));
}
