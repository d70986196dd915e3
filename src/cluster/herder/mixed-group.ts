import { type Config, messageOf } from '../../api/index.js';
import { isRemoteError } from '../../runtime/threads/remote-error.js';
import { Backoff } from '../../support/backoff.js';
import { withTimeout } from '../../support/waiting.js';
import type { ClusterContext } from '../context.js';
import { clusterError } from '../error-codes.js';
import type { PeerClient } from '../peer-client.js';

const REVIEW_TIMEOUT_MS = 30_000;
/** A review is retried, since a JVM worker joins its group before it serves its routes. */
const FIRST_RETRY_DELAY_MS = 1000;
const MAX_RETRY_DELAY_MS = 5000;
/** Matches the keys of a connector's config whose values name plugins. */
export const PLUGIN_KEY = /^(connector\.class|(key|value|header)\.converter|(transforms|predicates)\.[^.]+\.type)$/;

interface JvmWorker {
  readonly url: string;
  readonly plugins: ReadonlySet<string>;
}

/** Null if the worker wants a login, which no retry would supply. */
async function getJson<T>(peers: PeerClient, url: URL, signal: AbortSignal): Promise<T | null> {
  const { status, body } = await peers.request(url, { signal });
  if (status === 401 || status === 403) return null;
  if (status !== 200) throw clusterError.PEER_UNAVAILABLE(`${url} answered ${status}`);
  return JSON.parse(body.toString()) as T;
}

/** Returns nothing for a Penstock worker, and for one that wants a login. */
async function asJvmWorker(peers: PeerClient, url: string, signal: AbortSignal): Promise<JvmWorker[]> {
  if ((await getJson<{ commit?: string }>(peers, new URL(url), signal))?.commit?.startsWith('penstock')) return [];
  const pluginsUrl = new URL('connector-plugins?connectorsOnly=false', url);
  const plugins = await getJson<{ class: string }[]>(peers, pluginsUrl, signal);
  return plugins ? [{ url, plugins: new Set(plugins.map((plugin) => plugin.class)) }] : [];
}

/** A leader gives any work to any worker. This warns of connectors that JVM members would not run as Penstock does. */
export class MixedGroup {
  private due: readonly string[] | null = null;
  private reviewing = false;
  private warned: ReadonlySet<string> = new Set();

  constructor(private readonly context: ClusterContext) {}

  /** Starts a review in the background. A warning is not repeated for as long as it stays true. */
  review(peerUrls: readonly string[], signal: AbortSignal): void {
    this.due = peerUrls;
    if (!this.reviewing) void this.reviewAll(signal);
  }

  private async reviewAll(signal: AbortSignal): Promise<void> {
    const { log } = this.context;
    const timedOut = (): Error => clusterError.PEER_UNAVAILABLE('A worker did not answer');
    const backoff = new Backoff(FIRST_RETRY_DELAY_MS, MAX_RETRY_DELAY_MS);
    this.reviewing = true;
    while (this.due && !signal.aborted) {
      const peerUrls = this.due;
      this.due = null;
      try {
        const warnings = await withTimeout(REVIEW_TIMEOUT_MS, timedOut, (limit) => this.find(peerUrls, limit), signal);
        for (const warning of warnings) if (!this.warned.has(warning)) log.warn(warning);
        this.warned = new Set(warnings);
      } catch (error) {
        log.debug(`Could not look for JVM workers in the group: ${messageOf(error)}`);
        if (!this.due) await backoff.wait(signal).catch(() => {});
        this.due ??= peerUrls;
      }
    }
    this.reviewing = false;
  }

  private async find(peerUrls: readonly string[], signal: AbortSignal): Promise<string[]> {
    const jvms = (await Promise.all(peerUrls.map((url) => asJvmWorker(this.context.peers, url, signal)))).flat();
    if (jvms.length === 0) return [];
    const warnings: string[] = [];
    for (const { name, config } of [...this.context.configs.connectors.values()]) {
      const problems = [
        ...(await this.risks(config, signal)),
        ...jvms.flatMap((jvm) => this.missingPlugins(jvm, config)),
      ];
      const situation = `[${name}] The group has JVM workers, and either kind may be given this connector.`;
      warnings.push(...problems.map((problem) => `${situation} ${problem}`));
    }
    return warnings;
  }

  private risks(config: Config, signal: AbortSignal): Promise<readonly string[]> {
    return this.context.host.call('handBackRisks', [config], signal).catch((error: unknown) => {
      if (!isRemoteError(error)) throw error;
      return [`It will fail on Penstock, so move it to another group. ${error.message}`];
    });
  }

  private missingPlugins({ url, plugins }: JvmWorker, config: Config): string[] {
    return Object.entries(config).flatMap(([key, name]) => {
      const className = PLUGIN_KEY.test(key) ? this.context.catalog.findAny(name)?.className : undefined;
      if (className === undefined || plugins.has(className)) return [];
      return [`It will fail on ${url}, which lacks ${className}. Add that to its plugin.path.`];
    });
  }
}
