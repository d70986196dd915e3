import { ConnectError } from '../../api/index.js';
import { parseUrl, UsageError } from '../terminal/command-line.js';
import { cliError } from '../terminal/error-codes.js';
import { type Credentials, credentialsFrom, failureOf, send } from './credentials.js';

export const DEFAULT_URL = 'http://127.0.0.1:8083';
/** Above the worker's own limit, so that its explanation arrives. */
const TIMEOUT_MS = 100_000;

/** The worker did not answer, so a change may or may not have been made. */
export class UnreachableError extends ConnectError {
  constructor(message: string) {
    super(message, cliError.codes.WORKER_UNREACHABLE);
  }
}

export class RefusedError extends ConnectError {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message, cliError.codes.REQUEST_REFUSED);
  }
}

function explanation(status: number, text: string, { loginHint }: Credentials): string {
  if (status === 401) return `The worker wants a valid login. ${loginHint}.`;
  try {
    const { message } = JSON.parse(text) as { message?: unknown };
    if (typeof message === 'string') return message;
  } catch {
    // A proxy's page says nothing that the status does not.
  }
  return `The worker answered with the status ${status}.`;
}

export { connectorPath } from '../../support/connector-path.js';

/** A worker's REST API. */
export class WorkerApi {
  private readonly address: string;
  private readonly credentials: Credentials;

  constructor(url: string, env: NodeJS.ProcessEnv) {
    const { origin, pathname, username } = parseUrl(url);
    if (username) throw new UsageError('Give the login in PENSTOCK_USER and PENSTOCK_PASSWORD, not in the URL.');
    this.address = origin + pathname.replace(/\/$/, '');
    this.credentials = credentialsFrom(env);
  }

  /** The reply as it came, which keeps int64 values exact. A Buffer is sent as it is, and any other body as JSON. */
  async text(method: string, path: string, body?: unknown): Promise<string> {
    const { status, text } = await this.exchange(method, path, body);
    if (status >= 300) throw new RefusedError(status, explanation(status, text, this.credentials));
    return text;
  }

  async json<T>(method: string, path: string, body?: unknown): Promise<T> {
    const text = await this.text(method, path, body);
    try {
      return JSON.parse(text) as T;
    } catch {
      throw new UnreachableError(`The reply of ${this.address} is not JSON. Check that this is a worker's address.`);
    }
  }

  /** Null if there is no such thing. */
  find<T>(path: string): Promise<T | null> {
    return this.json<T>('GET', path).catch((error: unknown) => {
      if (error instanceof RefusedError && error.status === 404) return null;
      throw error;
    });
  }

  private async exchange(method: string, path: string, body: unknown): Promise<{ status: number; text: string }> {
    const url = new URL(this.address + path);
    const bytes = body === undefined || Buffer.isBuffer(body) ? body : JSON.stringify(body);
    try {
      const reply = await send(url, { method, body: bytes, timeoutMs: TIMEOUT_MS }, this.credentials);
      return { status: reply.status, text: reply.body.toString() };
    } catch (error) {
      // A certificate file that cannot be read is not the worker's fault.
      if (error instanceof ConnectError) throw error;
      const reason = failureOf(error, url);
      throw new UnreachableError(`Cannot reach a worker at ${this.address}: ${reason}. Check --url or PENSTOCK_URL.`);
    }
  }
}
