import { messageOf } from 'penstock/api';
import type { Options } from './options.js';

/** An error's message, without the pieces of a masked query that a server may quote. */
export function safeMessage(error: unknown, { settings }: Options): string {
  const message = messageOf(error);
  const quotesSql = settings['query.masked'] !== '' && message.startsWith('The database answered');
  return quotesSql ? message.replace(/['"].*['"]/s, '[hidden]') : message;
}
