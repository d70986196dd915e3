import { createServer, type Server } from 'node:https';
import type { ConnectionOptions } from 'node:tls';
import { clientTls, serverTls } from '../../support/tls/contexts.js';
import type { Https } from './config.js';

export function httpsServer({ settings, prefix }: Https): Server {
  const clientAuth = settings['ssl.client.auth'];
  return createServer({
    ...serverTls(settings, prefix),
    requestCert: clientAuth !== 'none',
    rejectUnauthorized: clientAuth === 'required',
  });
}

/** As on the JVM, a worker calls the others with its listener's own key and trust store. */
export function peerTls({ settings, prefix }: Https): ConnectionOptions {
  return clientTls(settings, prefix);
}
