// What a server must do before it is trusted with a password, as libpq's channel_binding and require_auth define it.
import type pg from 'pg';
import { onParserError, protocolOf, socketOf } from './pg-internals.js';

const METHODS = ['password', 'md5', 'scram-sha-256', 'gss', 'sspi', 'oauth', 'none'] as const;
type Method = (typeof METHODS)[number];

export const CHANNEL_BINDING_MODES = ['disable', 'prefer', 'require'] as const;

export interface AuthenticationPolicy {
  readonly channelBinding: (typeof CHANNEL_BINDING_MODES)[number];
  readonly methods: readonly Method[];
}

/** The server did not authenticate as the policy demands, or failed to prove that it knows the password. */
export class AuthenticationError extends Error {}

export const REQUIRE_AUTH_FORM = `List methods among ${METHODS.join(', ')}, with ! before all of them or none`;

/** The methods that a `requireAuth` list allows. Null if the list is malformed. */
export function allowedMethods(list: string): readonly Method[] | null {
  if (list.trim() === '') return METHODS;
  const entries = list.split(',').map((entry) => entry.trim());
  const isNegated = entries.every((entry) => entry.startsWith('!'));
  const names = isNegated ? entries.map((entry) => entry.slice(1)) : entries;
  if (!names.every((name) => METHODS.some((method) => method === name))) return null;
  return METHODS.filter((method) => names.includes(method) !== isNegated);
}

/**
 * Follows a login that has not yet begun. pg takes any method that the server names, so a breach of the policy closes
 * the socket before pg can answer. Returns a function that gives the breach, if there was one.
 */
export function guardAuthentication(client: pg.Client, policy: AuthenticationPolicy): () => Error | null {
  const protocol = protocolOf(client);
  let breach: Error | null = null;
  let stage: 'unasked' | 'answered' | 'proving' = 'unasked';
  let isLoggedIn = false;

  const refuse = (reason: string): void => {
    breach ??= new AuthenticationError(reason);
    socketOf(client).destroy();
  };
  const asked = (method: Method, canBind = false): void => {
    const how = method === 'none' ? 'asks for no password' : `asks for the method "${method}"`;
    if (stage !== 'unasked') refuse('The server asks for the password twice');
    else if (!policy.methods.includes(method)) refuse(`The server ${how}, which requireAuth does not allow`);
    else if (policy.channelBinding === 'require' && !canBind) {
      refuse(`channelBinding=require needs TLS and SCRAM-SHA-256-PLUS, but the server ${how} without channel binding`);
    }
    stage = method === 'scram-sha-256' ? 'proving' : 'answered';
  };

  protocol.on('authenticationCleartextPassword', () => asked('password'));
  protocol.on('authenticationMD5Password', () => asked('md5'));
  protocol.on('authenticationSASL', ({ mechanisms }: { mechanisms: string[] }) =>
    asked('scram-sha-256', Boolean(client.ssl) && mechanisms.includes('SCRAM-SHA-256-PLUS')),
  );
  protocol.on('authenticationSASLFinal', () => {
    if (stage === 'proving') stage = 'answered';
  });
  // pg checks the server's proof itself, and reports what is wrong with the exchange as a plain error with no code.
  protocol.on('error', (error: NodeJS.ErrnoException) => {
    if (stage !== 'unasked' && error.constructor === Error && !error.code && !isLoggedIn) refuse(error.message);
  });
  protocol.once('readyForQuery', () => {
    if (stage === 'unasked') asked('none');
    else if (stage === 'proving') refuse('The server did not prove that it knows the password');
    isLoggedIn = true;
  });
  onParserError(client, (error) => {
    if (isLoggedIn) socketOf(client).destroy(error as Error);
    else refuse('The server asks for a method that Penstock lacks, such as GSSAPI. Use a password or a certificate');
  });
  return () => breach;
}
