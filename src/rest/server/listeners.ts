import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';
import { type Config, type Logger, messageOf } from '../../api/index.js';
import { isLoopbackByDefault, listenersOf } from '../../config/settings/listeners.js';
import type { RestListener } from '../../config/settings/rest-settings.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import { commonError } from '../../support/error-codes.js';
import { restError } from '../error-codes.js';
import { exposureWarning, httpsOf, isHttps, type ListenersKey } from '../security/config.js';

const EVERY_INTERFACE = ['', '0.0.0.0', '::'];

export interface BoundListener extends RestListener {
  readonly key: ListenersKey;
  /** The IP address that `host` stands for. */
  readonly address: string;
}

interface Bound extends BoundListener {
  readonly server: Server;
}

function ownAddress(): string {
  const addresses = Object.values(networkInterfaces()).flat();
  return addresses.find((address) => address?.family === 'IPv4' && !address.internal)?.address ?? '127.0.0.1';
}

async function bind(config: Config, key: ListenersKey, listener: RestListener, log: Logger): Promise<Bound> {
  const { scheme, host, port } = listener;
  const server = isHttps(listener)
    ? (await import('../security/https.js')).httpsServer(httpsOf(config, key))
    : createServer();
  try {
    await once(server.listen({ host: host || undefined, port }), 'listening');
  } catch (error) {
    const inUse = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
    const remedy = inUse ? 'Stop whatever uses that port, or choose another' : 'Choose another address';
    throw restError.CANNOT_LISTEN(
      `Cannot listen on ${scheme}://${host}:${port}: ${messageOf(error)}. ${remedy} in ${key}.`,
    );
  }
  const actual = server.address() as AddressInfo;
  const bound = { ...listener, address: actual.address, port: actual.port, key, server };
  const warning = exposureWarning(config, key, bound, actual.address);
  if (warning) log.warn(warning);
  return bound;
}

function advertise(bound: readonly [Bound, ...Bound[]], settings: WorkerSettings): URL {
  const scheme = settings['rest.advertised.listener'] || (listenersOf(settings).every(isHttps) ? 'https' : 'http');
  const { host, port } = bound.find((each) => each.key === 'listeners' && each.scheme === scheme) ?? bound[0];
  const name = settings['rest.advertised.host.name'] || (EVERY_INTERFACE.includes(host) ? ownAddress() : host);
  const url = `${scheme}://${isIPv6(name) ? `[${name}]` : name}:${settings['rest.advertised.port'] ?? port}/`;
  if (!URL.canParse(url))
    throw commonError.INVALID_SETTING(`rest.advertised.host.name must be a host name alone, not ${name}`);
  return new URL(url);
}

/** The REST API's sockets. They are bound first, as the worker's identity in its group is its address. */
export class Listeners {
  private constructor(
    private readonly bound: readonly Bound[],
    /** Where other workers reach this one. */
    readonly advertisedUrl: URL,
  ) {}

  static async open(config: Config, settings: WorkerSettings, log: Logger): Promise<Listeners> {
    const [first, ...others] = listenersOf(settings);
    if (isLoopbackByDefault(settings)) {
      log.info(
        'The REST API listens on loopback only. For other machines and workers to reach it, set listeners, such as ' +
          'listeners=http://:8083, and a login in penstock.rest.users.file.',
      );
    }
    const bound: [Bound, ...Bound[]] = [await bind(config, 'listeners', first, log)];
    try {
      for (const listener of others) bound.push(await bind(config, 'listeners', listener, log));
      for (const listener of settings['admin.listeners'] ?? []) {
        bound.push(await bind(config, 'admin.listeners', listener, log));
      }
      return new Listeners(bound, advertise(bound, settings));
    } catch (error) {
      for (const { server } of bound) server.close();
      throw error;
    }
  }

  serve(handlerFor: (listener: BoundListener) => RequestListener): void {
    for (const listener of this.bound) listener.server.on('request', handlerFor(listener));
  }

  close(): void {
    for (const { server } of this.bound) server.close().closeAllConnections();
  }
}
