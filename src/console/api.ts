import { browser } from './dom.js';

const TIMEOUT_MS = 100_000;
const LOGIN_KEY = 'penstock.authorization';

export const connectorPath = (name: string): string => `/connectors/${encodeURIComponent(name)}`;

/** The login typed into the console's own form. It lasts as long as the tab. */
export const session = {
  get authorization(): string | null {
    return browser.sessionStorage.getItem(LOGIN_KEY);
  },
  begin: (authorization: string): void => browser.sessionStorage.setItem(LOGIN_KEY, authorization),
  end: (): void => browser.sessionStorage.removeItem(LOGIN_KEY),
  /** Called when a worker that takes tokens refuses a call for want of a login. */
  onRefused(_takesPasswords: boolean): void {},
};

/** Throws the worker's own explanation of a refusal. */
export async function call<T>(method: string, path: string, body?: unknown, login = session.authorization): Promise<T> {
  const reply = await fetch(browser.location.origin + path, {
    method,
    signal: AbortSignal.timeout(TIMEOUT_MS),
    headers: {
      'content-type': 'application/json',
      'x-requested-with': 'penstock-console',
      ...(login && { authorization: login }),
    },
    body: body === undefined ? undefined : JSON.stringify(body),
  }).catch(() => {
    throw new Error('The worker does not answer.');
  });
  const content: unknown = await reply.json().catch(() => null);
  if (reply.ok) return content as T;
  const challenges = reply.headers.get('www-authenticate') ?? '';
  if (challenges.includes('Bearer')) session.onRefused(challenges.includes('Basic'));
  throw new Error(
    (content as { message?: string } | null)?.message ?? `The worker answered with the status ${reply.status}.`,
  );
}
