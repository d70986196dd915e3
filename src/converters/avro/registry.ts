// The package's `SchemaRegistry.register` refuses primitive schemas and rewrites the subject's compatibility.
import clientModule, { type SchemaRegistryAPIClient } from '@kafkajs/confluent-schema-registry/dist/api/index.js';
import { type Config, DataError, messageOf, RetriableError } from '../../api/index.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';
import { abortable } from '../../support/waiting.js';
import { requestHeaders, tlsAgent } from './access.js';
import type { AvroSettings } from './settings.js';

const CLIENT_ID = 'penstock';
const NOT_FOUND = 404;
const INCOMPATIBLE_OR_INVALID = [409, 422];
/** What the client makes of a reply that is not the registry's. */
const NO_MESSAGE = /^Error, status/;
/** A wrong path, or a gateway with no route, gives a 404 too. A registry names what it lacks. */
const NAMES_WHAT_IS_MISSING = /\b(schema|subject|version|artifact|content)\b(?![ -]?registry)/i;

interface Reply {
  readonly id?: number;
  readonly version?: number;
  readonly schema?: string;
  readonly schemaType?: string;
  readonly references?: readonly { readonly subject: string; readonly version: number }[];
}

interface Endpoint {
  /** Without credentials, so fit for a log. */
  readonly host: string;
  readonly headers: Record<string, string>;
  readonly api: SchemaRegistryAPIClient;
}

type Call = (api: SchemaRegistryAPIClient, common: object) => Promise<{ data(): unknown }>;

/** The registry's verdict on a schema, an id or a subject. */
class Refusal extends DataError {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
    this.name = DataError.name;
  }
}

/** Whatever is not a verdict is retriable, refused credentials too: no record may be skipped because of them. */
export class Registry {
  private readonly endpoints: Endpoint[];
  private readonly timeoutMs: number;
  private readonly query: object;

  constructor(values: AvroSettings, config: Config) {
    this.timeoutMs = Math.min(values['http.connect.timeout.ms'] + values['http.read.timeout.ms'], MAX_TIMER_MS);
    this.query = values['normalize.schemas'] ? { normalize: true } : {};
    this.endpoints = values['schema.registry.url'].map((url) => {
      const host = url.origin + url.pathname.replace(/\/+$/, '');
      const agent = url.protocol === 'https:' ? tlsAgent(values) : undefined;
      const api = clientModule.default({ host, agent, clientId: CLIENT_ID, retry: { retries: 0 } });
      return { host, api, headers: requestHeaders(url, values, config) };
    });
  }

  async register(subject: string, schema: string, signal: AbortSignal): Promise<number> {
    const call: Call = (api, common) => api.Subject.register({ ...common, ...this.query, subject, body: { schema } });
    return (await this.ask(`register a schema under the subject ${subject}`, 'id', call, signal)).id;
  }

  async idOf(subject: string, schema: string, signal: AbortSignal): Promise<number> {
    const call: Call = (api, common) => api.Subject.registered({ ...common, ...this.query, subject, body: { schema } });
    const what = `find the schema under the subject ${subject}, as auto.register.schemas=false demands`;
    return (await this.ask(what, 'id', call, signal)).id;
  }

  /** Undefined if the subject lacks the schema, as on a topic that is a copy of another. */
  async versionOf(subject: string, { schema, references }: Reply, signal: AbortSignal): Promise<number | undefined> {
    const call: Call = (api, common) => api.Subject.registered({ ...common, subject, body: { schema, references } });
    try {
      return (await this.ask(`find a schema under the subject ${subject}`, 'version', call, signal)).version;
    } catch (error) {
      if (error instanceof Refusal && error.status === NOT_FOUND) return undefined;
      throw error;
    }
  }

  /** The schema, and the texts of those that it refers to, each after its own references. */
  async schemaOf(id: number, signal: AbortSignal): Promise<Reply & { schema: string; referred: string[] }> {
    const call: Call = (api, common) => api.Schema.find({ ...common, id });
    const found = await this.ask(`find the schema with id ${id}`, 'schema', call, signal);
    if ((found.schemaType ?? 'AVRO') !== 'AVRO') {
      throw new DataError(`The schema with id ${id} is ${found.schemaType}, which AvroConverter cannot read`);
    }
    return { ...found, referred: await this.referredBy(found, new Set(), signal) };
  }

  private async referredBy({ references }: Reply, seen: Set<string>, signal: AbortSignal): Promise<string[]> {
    const texts: string[] = [];
    for (const { subject, version } of references ?? []) {
      const what = `find version ${version} of the subject ${subject}`;
      if (seen.has(what)) continue;
      seen.add(what);
      const call: Call = (api, common) => api.Subject.version({ ...common, subject, version });
      const found = await this.ask(what, 'schema', call, signal);
      texts.push(...(await this.referredBy(found, seen, signal)), found.schema);
    }
    return texts;
  }

  private async ask<Key extends keyof Reply>(what: string, needed: Key, call: Call, signal: AbortSignal) {
    const failures: string[] = [];
    for (const { host, api, headers } of [...this.endpoints]) {
      const timeout = AbortSignal.timeout(this.timeoutMs);
      const either = AbortSignal.any([signal, timeout]);
      try {
        const reply = (await abortable(call(api, { headers, signal: either }), either)).data() as Reply | null;
        if (reply?.[needed] === undefined) throw new Error("the reply is not a registry's. Check schema.registry.url");
        return reply as Reply & Required<Pick<Reply, Key>>;
      } catch (error) {
        signal.throwIfAborted();
        const { status = 0 } = error as { status?: number };
        const reason = messageOf(error).replace(`${CLIENT_ID} - `, '').slice(0, 4000);
        if (isVerdict(status, reason)) {
          throw new Refusal(`The schema registry could not ${what}: ${reason} (HTTP ${status})`, status);
        }
        failures.push(`${host}: ${timeout.aborted ? `no reply in ${this.timeoutMs} ms` : explain(status, reason)}`);
        this.endpoints.push(this.endpoints.shift() as Endpoint);
      }
    }
    throw new RetriableError(`Could not ask the schema registry to ${what} (${failures.join('; ')}).`);
  }
}

function isVerdict(status: number, reason: string): boolean {
  if (NO_MESSAGE.test(reason)) return false;
  return status === NOT_FOUND ? NAMES_WHAT_IS_MISSING.test(reason) : INCOMPATIBLE_OR_INVALID.includes(status);
}

function explain(status: number, reason: string): string {
  if (status === 401 || status === 403) return `HTTP ${status}. Check the converter's basic.auth.* or bearer.auth.*`;
  if (status === NOT_FOUND) return 'HTTP 404. Check the path in schema.registry.url';
  // The client reports a failed connection as status 400.
  return reason.replace(/^Error, status 400:? ?/, '') || 'the connection failed';
}
