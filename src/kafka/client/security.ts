import type { ConnectionOptions } from 'node:tls';
import { clientTls, tlsRemedy } from '../../support/tls/contexts.js';
import { Login } from '../sasl/login.js';
import type { ClientSettings } from './settings.js';

/** How one client's connections are secured. A plaintext client never loads this module. */
export class Security {
  readonly login: Login | null;
  readonly remedyFor = tlsRemedy;

  constructor(private readonly settings: ClientSettings) {
    this.login = settings['security.protocol'].startsWith('SASL') ? new Login(settings) : null;
  }

  tls(): ConnectionOptions | null {
    return this.settings['security.protocol'].endsWith('SSL') ? clientTls(this.settings) : null;
  }
}
