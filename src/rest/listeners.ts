import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';
import { ConnectError, messageOf } from '../api/index.js';
import type { Listener, WorkerSettings } from '../runtime/config/worker-settings.js';

const EVERY_INTERFACE = ['', '0.0.0.0', '::'];

function ownAddress(): string {
  const addresses = Object.values(networkInterfaces()).flat();
  return addresses.find((address) => address?.family === 'IPv4' && !address.internal)?.address ?? '127.0.0.1';
}

async function bind({ host, port }: Listener): Promise<Server> {
  const server = createServer().listen({ host: host || undefined, port });
  try {
    await once(server, 'listening');
    return server;
  } catch (error) {
    const inUse = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
    const remedy = inUse ? 'Stop whatever uses that port, or choose another' : 'Choose another address';
    throw new ConnectError(`Cannot listen on http://${host}:${port}: ${messageOf(error)}. ${remedy} in listeners.`);
  }
}

/** The REST API's sockets. They are bound first, as the worker's identity in its group is its address. */
export class Listeners {
  private constructor(
    private readonly servers: readonly Server[],
    /** Where other workers reach this one. */
    readonly advertisedUrl: URL,
  ) {}

  static async open(settings: WorkerSettings): Promise<Listeners> {
    const servers: Server[] = [];
    try {
      for (const listener of settings.listeners) servers.push(await bind(listener));
      const [{ host }] = settings.listeners;
      const name = settings['rest.advertised.host.name'] || (EVERY_INTERFACE.includes(host) ? ownAddress() : host);
      const [boundPort] = servers.map((server) => (server.address() as AddressInfo).port);
      const url = `http://${isIPv6(name) ? `[${name}]` : name}:${settings['rest.advertised.port'] ?? boundPort}/`;
      if (!URL.canParse(url))
        throw new ConnectError(`rest.advertised.host.name must be a host name alone, not ${name}`);
      return new Listeners(servers, new URL(url));
    } catch (error) {
      for (const server of servers) server.close();
      throw error;
    }
  }

  serve(handler: RequestListener): void {
    for (const server of this.servers) server.on('request', handler);
  }

  close(): void {
    for (const server of this.servers) server.close().closeAllConnections();
  }
}
