import type { SourceOffset } from '../../api/index.js';
import { asConfig, asObject, readJson } from '../../rest/bodies.js';
import { asOffsetMap } from '../../storage/offset-codec.js';
import { connectorPath } from '../../support/connector-path.js';
import { exactNumber, isJsonObject } from '../../support/json.js';
import type { CheckedConnector } from '../../tools/check/connector.js';
import { parseUrl } from '../terminal/command-line.js';
import { cliError } from '../terminal/error-codes.js';
import { type Credentials, credentialsFrom, failureOf, send } from './credentials.js';

const TIMEOUT_MS = 30_000;

function asArray(value: unknown): unknown[] {
  if (!Array.isArray(value)) throw new Error('the reply is not the list that Kafka Connect gives');
  return value;
}

/** A Connect cluster of either kind. It is only ever sent GETs, and no redirect is followed. */
export class ClusterClient {
  /** Without the user and password. */
  readonly address: string;
  private readonly base: URL;

  constructor(
    url: string,
    private readonly credentials: Credentials = credentialsFrom(process.env),
  ) {
    this.base = parseUrl(url);
    this.base.pathname = this.base.pathname.replace(/\/?$/, '/');
    this.address = this.base.origin + this.base.pathname.slice(0, -1);
  }

  isPenstock(): Promise<boolean> {
    return this.get('', (root) => {
      if (!isJsonObject(root) || !root.version || !root.commit) throw new Error("the reply is not Kafka Connect's");
      return String(root.commit).startsWith('penstock-');
    });
  }

  connectorNames(): Promise<string[]> {
    return this.get('connectors', (names) => asArray(names).map(String).sort());
  }

  async connector(name: string): Promise<CheckedConnector> {
    const path = connectorPath(name).slice(1);
    const config = await this.get(`${path}/config`, asConfig);
    return { name, source: this.address, config, storedOffsets: () => this.offsets(`${path}/offsets`) };
  }

  plugins(): Promise<Set<string>> {
    const classOf = (plugin: unknown): string => String(asObject(plugin, 'A plugin').class);
    return this.get('connector-plugins?connectorsOnly=false', (plugins) => new Set(asArray(plugins).map(classOf)));
  }

  private offsets(path: string): Promise<SourceOffset[]> {
    const asOffset = (entry: unknown): SourceOffset => {
      const { partition, offset } = asObject(entry, 'An offset');
      return { partition: asOffsetMap(partition ?? {}), offset: offset ? asOffsetMap(offset) : null };
    };
    return this.get(path, (body) => asArray(asObject(body, 'The reply').offsets).map(asOffset), exactNumber);
  }

  private async get<T>(path: string, read: (json: unknown) => T, numbers?: typeof exactNumber): Promise<T> {
    const url = new URL(path, this.base);
    try {
      const { status, body } = await send(url, { timeoutMs: TIMEOUT_MS }, this.credentials);
      if (status === 200) return read(readJson(body, numbers));
      throw new Error(`the status is ${status}${status === 401 ? `. ${this.credentials.loginHint}` : ''}`);
    } catch (error) {
      throw cliError.WORKER_UNREACHABLE(`Cannot GET ${this.address}/${path}: ${failureOf(error, url)}.`);
    }
  }
}
