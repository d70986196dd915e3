import type { Socket } from 'node:net';

/** What the Kafka clients with one client id have done, on one thread. Bytes are counted before encryption. */
export type Traffic = {
  readonly connections: number;
  readonly bytesIn: number;
  readonly bytesOut: number;
};

interface Meter {
  readonly sockets: Set<Socket>;
  /** The bytes of the sockets that have closed. */
  bytesIn: number;
  bytesOut: number;
}

const meters = new Map<string, Meter>();

/** Sockets count their own bytes, so a request costs nothing more. */
export function meterSocket(clientId: string, socket: Socket): void {
  const meter = meters.get(clientId) ?? { sockets: new Set(), bytesIn: 0, bytesOut: 0 };
  meters.set(clientId, meter);
  meter.sockets.add(socket);
  socket.once('close', () => {
    meter.sockets.delete(socket);
    meter.bytesIn += socket.bytesRead;
    meter.bytesOut += socket.bytesWritten;
  });
}

/** The traffic by client id, for the clients that have connected from this thread. */
export function threadTraffic(clientIds: Iterable<string> = meters.keys()): Map<string, Traffic> {
  const found = new Map<string, Traffic>();
  for (const clientId of clientIds) {
    const meter = meters.get(clientId);
    if (!meter) continue;
    const sockets = [...meter.sockets];
    found.set(clientId, {
      connections: sockets.filter(({ connecting }) => !connecting).length,
      bytesIn: sockets.reduce((sum, { bytesRead }) => sum + bytesRead, meter.bytesIn),
      bytesOut: sockets.reduce((sum, { bytesWritten }) => sum + bytesWritten, meter.bytesOut),
    });
  }
  return found;
}
