import { browser } from './dom.js';

const TIMEOUT_MS = 100_000;

export const connectorPath = (name: string): string => `/connectors/${encodeURIComponent(name)}`;

/** Throws the worker's own explanation of a refusal. */
export async function call<T>(method: string, path: string, body?: unknown): Promise<T> {
  const reply = await fetch(browser.location.origin + path, {
    method,
    signal: AbortSignal.timeout(TIMEOUT_MS),
    headers: { 'content-type': 'application/json' },
    body: body === undefined ? undefined : JSON.stringify(body),
  }).catch(() => {
    throw new Error('The worker does not answer.');
  });
  const content: unknown = await reply.json().catch(() => null);
  if (reply.ok) return content as T;
  throw new Error(
    (content as { message?: string } | null)?.message ?? `The worker answered with the status ${reply.status}.`,
  );
}
