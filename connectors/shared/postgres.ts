import { once } from 'node:events';
import { connect } from 'node:net';
import type pg from 'pg';

const CANCEL_REQUEST_CODE = 80877102;

/** Lost connections, conflicts with replay or other sessions, a server that is full, busy, stopping or starting. */
export function isPassingState(sqlState: string | undefined): boolean {
  return /^(08|40|57|53[0-3]|55P03|55006|25P03)/.test(sqlState ?? '');
}

/** What identifies a session to the server. pg keeps it without documenting it. */
export function backendKey(client: pg.Client): { readonly processID: number; readonly secretKey: number } {
  const { processID, secretKey } = client as unknown as Record<string, number | null>;
  return { processID: processID ?? 0, secretKey: secretKey ?? 0 };
}

/** Asks on a new socket, since a server that is sorting, or waiting for a lock, does not notice a closed one. */
export async function cancelStatement(client: pg.Client, signal: AbortSignal): Promise<void> {
  const { processID, secretKey } = backendKey(client);
  const request = Buffer.alloc(16);
  for (const [index, word] of [request.length, CANCEL_REQUEST_CODE, processID, secretKey].entries()) {
    request.writeInt32BE(word, 4 * index);
  }
  const socket = connect({ host: client.host, port: client.port, signal });
  socket.resume().write(request);
  await once(socket, 'close');
}
