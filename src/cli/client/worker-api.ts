import { type IncomingMessage, request as overHttp } from 'node:http';
import { request as overHttps } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { ConnectError, messageOf } from '../../api/index.js';
import { UsageError } from '../usage-error.js';

export const DEFAULT_URL = 'http://127.0.0.1:8083';
/** Above the worker's own limit, so that its explanation arrives. */
const TIMEOUT_MS = 100_000;

/** The worker did not answer, so a change may or may not have been made. */
export class UnreachableError extends ConnectError {}

export class RefusedError extends ConnectError {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

function authorization(env: NodeJS.ProcessEnv): { authorization?: string } {
  const { PENSTOCK_TOKEN: token, PENSTOCK_USER: user, PENSTOCK_PASSWORD: password = '' } = env;
  if (token && user) throw new UsageError('Set PENSTOCK_TOKEN or PENSTOCK_USER, not both.');
  if (token) return { authorization: `Bearer ${token.trim()}` };
  return user ? { authorization: `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}` } : {};
}

function explanation(status: number, text: string): string {
  if (status === 401)
    return 'The worker wants a valid login. Set PENSTOCK_USER and PENSTOCK_PASSWORD, or PENSTOCK_TOKEN.';
  try {
    const { message } = JSON.parse(text) as { message?: unknown };
    if (typeof message === 'string') return message;
  } catch {
    // A proxy's page says nothing that the status does not.
  }
  return `The worker answered with the status ${status}.`;
}

export const connectorPath = (name: string, rest = ''): string => `/connectors/${encodeURIComponent(name)}${rest}`;

/** A worker's REST API. No redirect is followed, so the credentials go nowhere else. */
export class WorkerApi {
  private readonly address: string;
  private readonly login: { authorization?: string };

  constructor(url: string, env: NodeJS.ProcessEnv) {
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) throw new UsageError('A URL has the form http://host:8083.');
    const { origin, pathname, username } = new URL(url);
    if (username) throw new UsageError('Give the login in PENSTOCK_USER and PENSTOCK_PASSWORD, not in the URL.');
    this.address = origin + pathname.replace(/\/$/, '');
    this.login = authorization(env);
  }

  /** The reply as it came, which keeps int64 values exact. A Buffer is sent as it is, and any other body as JSON. */
  async text(method: string, path: string, body?: unknown): Promise<string> {
    const { status, text } = await this.exchange(method, path, body);
    if (status >= 300) throw new RefusedError(status, explanation(status, text));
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
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const bytes = body === undefined || Buffer.isBuffer(body) ? body : Buffer.from(JSON.stringify(body));
    const headers = { accept: 'application/json', ...this.login, ...(bytes && { 'content-type': 'application/json' }) };
    try {
      const reply = await new Promise<IncomingMessage>((resolve, reject) => {
        const send = url.protocol === 'https:' ? overHttps : overHttp;
        send(url, { method, headers, signal, agent: false }, resolve).on('error', reject).end(bytes);
      });
      return { status: reply.statusCode ?? 0, text: (await buffer(reply)).toString() };
    } catch (error) {
      const reason = signal.aborted ? `no answer came within ${TIMEOUT_MS / 1000} s` : messageOf(error);
      throw new UnreachableError(`Cannot reach a worker at ${this.address}: ${reason}. Check --url or PENSTOCK_URL.`);
    }
  }
}
