// Tells a database that has stopped answering from one that is working on a long statement.
import type { Socket } from 'node:net';

/** The watch looks at the socket this many times within one `probeLimitMs`. */
const TICKS_PER_LIMIT = 10;
const SILENT_TICKS = 15;

export interface WatchedPeer {
  readonly probeLimitMs: number;
  /** Whether the peer owes an answer. */
  isAwaited(): boolean;
  /**
   * Asks on another connection, until the signal aborts. False if nobody answers there, or if the server is not working
   * on the statement. With `endsSession` it then ends that session too, which may be holding locks.
   */
  mayBeWorking(signal: AbortSignal, endsSession: boolean): Promise<boolean>;
  lost(error: Error): void;
}

/** Changes whenever bytes arrive, or a large request drains. */
function traffic(socket: Socket): string {
  const { _handle: handle } = socket as Socket & { _handle?: { writeQueueSize?: number } | null };
  return `${socket.bytesRead} ${handle?.writeQueueSize}`;
}

/**
 * TCP keepalive misses a proxy that acknowledges packets and passes nothing on, and a timeout would fail a long sort.
 * So a silent peer is asked about the statement, and given up after two bad answers in a row. The watch counts ticks
 * instead of time, so that a pause of this process is not held against the peer. It ends with the socket.
 */
export function watchSilence(socket: Socket, peer: WatchedPeer): void {
  const tickMs = peer.probeLimitMs / TICKS_PER_LIMIT;
  let seen = traffic(socket);
  let silentTicks = 0;
  let probe: { readonly controller: AbortController; ticks: number } | null = null;
  let hasFailedProbe = false;

  const reset = (): void => {
    probe?.controller.abort();
    probe = null;
    silentTicks = 0;
    hasFailedProbe = false;
  };

  const startProbe = async (): Promise<void> => {
    const started = { controller: new AbortController(), ticks: 0 };
    probe = started;
    const mayBeWorking = await peer.mayBeWorking(started.controller.signal, hasFailedProbe).catch(() => false);
    if (probe !== started) return;
    probe = null;
    if (mayBeWorking || traffic(socket) !== seen) reset();
    else if (!hasFailedProbe) hasFailedProbe = true;
    else peer.lost(new Error(`the server has not answered for ${Math.round((silentTicks * tickMs) / 1000)} seconds`));
  };

  const timer = setInterval(() => {
    const now = traffic(socket);
    if (now !== seen || socket.isPaused() || !peer.isAwaited()) reset();
    seen = now;
    silentTicks++;
    if (!probe && silentTicks > SILENT_TICKS) void startProbe();
    else if (probe && ++probe.ticks >= TICKS_PER_LIMIT) probe.controller.abort();
  }, tickMs).unref();
  socket.once('close', () => {
    clearInterval(timer);
    reset();
  });
}
