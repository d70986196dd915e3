import type { ConnectionOptions } from 'node:tls';
import type { Login } from '../sasl/login.js';
import type { ClientSettings } from './settings.js';

/** How one client's connections are secured. */
export interface Security {
  readonly login: Login | null;
  tls(): ConnectionOptions | null;
  tlsRemedy(error: unknown): string | null;
}

/** Null for plaintext. */
export type SecuritySource = (() => Promise<Security>) | null;

/** The code for TLS and SASL is loaded at the first connection, so a plaintext client never loads it. */
export function securitySource(settings: ClientSettings): SecuritySource {
  const protocol = settings['security.protocol'];
  if (!/SSL|SASL/.test(protocol)) return null;
  let security: Security | undefined;
  return async () => {
    const { clientTls, tlsRemedy } = await import('../../support/tls/contexts.js');
    const { Login } = await import('../sasl/login.js');
    security ??= {
      login: protocol.startsWith('SASL') ? new Login(settings) : null,
      tls: () => (protocol.endsWith('SSL') ? clientTls(settings) : null),
      tlsRemedy,
    };
    return security;
  };
}
