import { isAbsolute } from 'node:path';
import { setting } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';

const BASIC_AUTH_EXTENSION = 'org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension';

export interface RestListener {
  readonly scheme: 'http' | 'https';
  /** Empty for every interface. */
  readonly host: string;
  readonly port: number;
}

function parseListener(text: string): RestListener {
  const [, scheme, host = '', port] = /^(https?):\/\/(\[[\w:.%]+\]|[\w.-]*):(\d{1,5})\/?$/i.exec(text) ?? [];
  if (!scheme || Number(port) > 65535) {
    throw commonError.INVALID_SETTING(
      'A listener has the form http://host:port or https://host:port, such as http://127.0.0.1:8083',
    );
  }
  return {
    scheme: scheme.toLowerCase() as RestListener['scheme'],
    host: host.replace(/^\[|\]$/g, ''),
    port: Number(port),
  };
}

export function parseListeners(texts: string[]): [RestListener, ...RestListener[]] {
  const [first = '', ...others] = texts;
  return [parseListener(first), ...others.map(parseListener)];
}

function hasBasicAuth(classes: string[]): boolean {
  if (classes.every((name) => name === BASIC_AUTH_EXTENSION)) return classes.length > 0;
  throw commonError.INVALID_SETTING(
    `Penstock does not run Java extensions, and will not ignore one. It has ${BASIC_AUTH_EXTENSION}`,
  );
}

function absolutePaths(paths: string[]): string[] {
  if (paths.length > 0 && paths.every(isAbsolute)) return paths;
  throw commonError.INVALID_SETTING('List absolute paths');
}

export const clientAuthSetting = setting.choice(['none', 'requested', 'required'], {
  default: 'none',
  doc: 'Whether HTTPS listeners demand a client certificate. Like every `ssl.` key, it may stand under `listeners.https.` or `admin.listeners.https.`.',
});

/** The worker's settings for who may do what through the REST API. */
export const restDeclarations = {
  'admin.listeners': setting
    .list({ default: null, doc: 'Separate listeners for `/admin`. An empty value turns `/admin` off.' })
    .map((texts) => texts.map(parseListener)),
  'rest.advertised.listener': setting.choice(['http', 'https', ''], {
    default: '',
    doc: 'The kind of listener at which other workers reach this one. By default `http`, if there is one.',
  }),
  'ssl.client.auth': clientAuthSetting,
  'rest.extension.classes': setting
    .list({
      default: '',
      doc: "Only Connect's `BasicAuthSecurityRestExtension`, whose users come from the JAAS file that `KAFKA_OPTS` names.",
    })
    .map(hasBasicAuth),
  'penstock.rest.users.file': setting.string({
    default: null,
    doc: 'Turns basic auth on. Each line is `name:bcrypt hash`, as `htpasswd -B` writes it.',
  }),
  'penstock.rest.tokens.file': setting.string({
    default: null,
    doc: "Turns bearer tokens on. Each line is `name:the token's SHA-256 in hex`.",
  }),
  'penstock.rest.readonly.names': setting.list({
    default: '',
    doc: 'The users and tokens that may only read, and that see secrets masked.',
  }),
  'penstock.rest.allowed.hosts': setting.list({
    default: '',
    doc: "The names that a `Host` header may have, besides the worker's own, or `*` for any. If it is empty, only loopback listeners check the header.",
  }),
  'access.control.allow.origin': setting.list({
    default: '',
    doc: 'The origins whose pages may call the API. A `*` stands for any text.',
  }),
  'access.control.allow.methods': setting.list({
    default: '',
    doc: 'The methods that they may use. By default GET, POST and HEAD.',
  }),
  'response.http.headers.config': setting.unsupported({ doc: 'Extra headers on REST replies.' }),
  'penstock.file.allowed.paths': setting
    .list({
      default: null,
      doc: 'The files and directories that a connector may name in its config. If it is unset, the file source and sink of a distributed worker open none, and all other paths are allowed.',
    })
    .map(absolutePaths),
};
