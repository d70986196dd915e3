import type { SourceOffset } from '../../api/index.js';
import { asConfig, asObject, readJson } from '../../rest/bodies.js';
import type { TaskRequest } from '../../runtime/task/task-requests.js';
import { asOffsetMap } from '../../storage/offset-codec.js';
import { connectorPath } from '../../support/connector-path.js';
import { exactNumber, isJsonObject, parseObject } from '../../support/json.js';
import type { CheckedConnector } from '../../tools/check/connector.js';
import { toolError } from '../../tools/error-codes.js';
import { parseUrl } from '../terminal/command-line.js';
import { cliError } from '../terminal/error-codes.js';
import { type Credentials, credentialsFrom, failureOf, send } from './credentials.js';

const TIMEOUT_MS = 30_000;
/** Above the worker's own limit, so that its explanation arrives. */
const TASK_TIMEOUT_MS = 100_000;

function asArray(value: unknown): unknown[] {
  if (!Array.isArray(value)) throw new Error('the reply is not the list that Kafka Connect gives');
  return value;
}

/** A Connect cluster of either kind. Only `askTasks` sends it more than a GET, and no redirect is followed. */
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

  /** Gives the tasks' answers. The error is retriable if they may take the request later. */
  async askTasks(name: string, request: TaskRequest): Promise<unknown[]> {
    const path = connectorPath(name).slice(1);
    const tasks = await this.get(`${path}/tasks`, asArray);
    if (tasks.length === 0) throw toolError.TASK_UNAVAILABLE(`The connector ${name} has no running task.`);
    const ask = async (_config: unknown, task: number): Promise<unknown> => {
      const url = new URL(`penstock/${path}/tasks/${task}/requests`, this.base);
      const post = { method: 'POST', body: JSON.stringify(request), timeoutMs: TASK_TIMEOUT_MS };
      const { status, body } = await send(url, post, this.credentials).catch((error: unknown) => {
        throw toolError.TASK_UNAVAILABLE(`Cannot reach ${this.address}: ${failureOf(error, url)}.`);
      });
      const { answer, message = `The worker answered ${status}.` } = parseObject(body.toString()) ?? {};
      if (status === 200) return answer;
      if (status === 409 || status >= 500) throw toolError.TASK_UNAVAILABLE(String(message));
      throw toolError.TASK_REFUSED(status === 404 ? "A JVM worker's tasks take no requests." : String(message));
    };
    return Promise.all(tasks.map(ask));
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
