import { randomInt } from 'node:crypto';
import { createSocket, type Socket } from 'node:dgram';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

const FIRST_PORT = 20_000;
const ATTEMPTS = 1000;
const LINUX_EPHEMERAL_RANGE = '/proc/sys/net/ipv4/ip_local_port_range';

/** Any outgoing connection may take a port of this range, such as while its server restarts. */
function ephemeralRange(): [first: number, last: number] {
  const text = existsSync(LINUX_EPHEMERAL_RANGE) ? readFileSync(LINUX_EPHEMERAL_RANGE, 'utf8') : '49152 65535';
  const [first, last] = text.trim().split(/\s+/);
  return [Number(first), Number(last)];
}

/** The UDP port of the same number serves as a lock between processes, which the kernel frees when ours ends. */
function lock(port: number): Promise<Socket | undefined> {
  return new Promise((resolve) => {
    const socket = createSocket('udp4').unref();
    socket.once('error', () => socket.close(() => resolve(undefined)));
    socket.bind(port, LOOPBACK, () => resolve(socket));
  });
}

function canListen(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(false));
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}

/** A loopback TCP port that nothing listens on, and that no other call hands out while this process lives. */
export async function freePort(): Promise<number> {
  const [first, last] = ephemeralRange();
  const avoidable = first > FIRST_PORT + ATTEMPTS || last < 65_536 - ATTEMPTS;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = randomInt(FIRST_PORT, 65_536);
    if (avoidable && port >= first && port <= last) continue;
    const held = await lock(port);
    if (held && (await canListen(port))) return port;
    held?.close();
  }
  throw new Error(`Found no free port on ${LOOPBACK} in ${ATTEMPTS} attempts.`);
}
