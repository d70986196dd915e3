import { connectorPath } from '../../support/connector-path.js';

/** Longer than the worker's own limit on a request. */
const TIMEOUT_MS = 100_000;
const LOGIN_KEY = 'penstock.authorization';

export { connectorPath };
export const penstockPath = (name: string, rest = ''): string => `/penstock${connectorPath(name, rest)}`;

/** The worker's own explanation of a refusal. The status is null if it did not answer. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number | null,
  ) {
    super(message);
  }
}

/** The login typed into the console's own form. It lasts as long as the tab. */
export const login = {
  get authorization(): string | null {
    return sessionStorage.getItem(LOGIN_KEY);
  },
  begin: (authorization: string): void => sessionStorage.setItem(LOGIN_KEY, authorization),
  /** Called when a worker that takes tokens refuses a call for want of a login. */
  onRefused(_takesPasswords: boolean): void {},
};

export interface CallOptions {
  /** Sent as JSON. A string is JSON already. */
  readonly body?: unknown;
  readonly signal?: AbortSignal;
  readonly authorization?: string;
}

function refusalOf(status: number, text: string): ApiError {
  try {
    return new ApiError(JSON.parse(text).message.trim(), status);
  } catch {
    return new ApiError(`The worker, or a proxy before it, answered with the status ${status}.`, status);
  }
}

/** For a reply with numbers that `JSON.parse` would round. */
export async function callForText(method: string, path: string, options: CallOptions = {}): Promise<string> {
  const { body, signal, authorization = login.authorization } = options;
  const silent = (): never => {
    throw new ApiError('The worker does not answer.', null);
  };
  // A relative address would take on a password in the page's own, which fetch refuses.
  const reply = await fetch(location.origin + path, {
    method,
    signal: AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(signal ? [signal] : [])]),
    headers: {
      'content-type': 'application/json',
      'x-requested-with': 'penstock-console',
      ...(authorization && { authorization }),
    },
    body: body === undefined || typeof body === 'string' ? body : JSON.stringify(body),
  }).catch(silent);
  const text = await reply.text().catch(silent);
  if (reply.ok) return text;
  const challenges = reply.headers.get('www-authenticate') ?? '';
  if (challenges.includes('Bearer')) login.onRefused(challenges.includes('Basic'));
  throw refusalOf(reply.status, text);
}

export async function call<T = null>(method: string, path: string, options?: CallOptions): Promise<T> {
  return JSON.parse((await callForText(method, path, options)) || 'null');
}

export function nullIfMissing(error: unknown): null {
  if (error instanceof ApiError && error.status === 404) return null;
  throw error;
}
