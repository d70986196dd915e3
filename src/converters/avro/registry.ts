// The package's API client builds the requests, and support/http.ts sends them. The package's own `SchemaRegistry` is
// not used, since its `register` refuses primitive schemas and rewrites the subject's compatibility.
import clientModule, { type SchemaRegistryAPIClient } from '@kafkajs/confluent-schema-registry/dist/api/index.js';
import { type Config, DataError, messageOf, NotReady } from '../../api/index.js';
import { MAX_TIMER_MS } from '../../api/sleep.js';
import { Backoff } from '../../support/backoff.js';
import { type HttpReply, httpRequest, type TlsSource } from '../../support/http.js';
import { parseObject } from '../../support/json.js';
import { converterError } from '../common/error-codes.js';
import { requestHeaders, tlsOptions } from './registry-auth.js';
import type { AvroSettings } from './settings.js';

const NOT_FOUND = 404;
/** The `error_code`s of a registry that lacks a subject, a version or a schema. */
const MISSING = [40401, 40402, 40403];
/**
 * By HTTP status, the `error_code`s that refuse a schema as incompatible, invalid, wrongly named or too large. Apicurio
 * gives some of them the code 0. The code 42205 is not among them: it says that the registry is read-only just now.
 */
const REFUSED: Readonly<Record<number, readonly number[]>> = { 409: [0, 409, 40901], 422: [0, 42201, 42208, 42209] };
const FIRST_RECHECK_MS = 100;
const MAX_RECHECK_MS = 1000;
/** For this long after a schema has stayed missing, others are not waited for. */
const IMPATIENCE_MS = 60_000;
const NOT_A_REGISTRY = "the reply is not a registry's. Check schema.registry.url";
const MAX_REASON_LENGTH = 4000;

interface Reply {
  readonly id?: number;
  readonly version?: number;
  readonly schema?: string;
  readonly error_code?: number;
  readonly message?: string;
  readonly schemaType?: string;
  readonly references?: readonly { readonly subject: string; readonly version: number }[];
}

interface RegistryEndpoint {
  /** The URL without its credentials, which is safe to log. */
  readonly host: string;
  readonly headers: Record<string, string>;
  readonly api: SchemaRegistryAPIClient;
}

type Needed = 'id' | 'version' | 'schema';
type Call = (api: SchemaRegistryAPIClient, common: object) => Promise<unknown>;

/** What is used of a request that the package has built. */
interface BuiltRequest {
  url(): string;
  method(): string;
  headers(): Record<string, string>;
  body(): string | undefined;
  signal(): AbortSignal;
}

/** A middleware that takes the place of the package's own transport, so that each call resolves to an `HttpReply`. */
const sendOverHttp = (tls: TlsSource) => () => ({
  response: (_next: unknown, _renew: unknown, request: BuiltRequest) =>
    httpRequest(new URL(request.url()), {
      method: request.method().toUpperCase(),
      headers: request.headers(),
      body: request.body(),
      signal: request.signal(),
      tls,
    }),
});

/** The registry has said that it lacks or refuses a schema, an id or a subject. */
class RegistryRejection extends DataError {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message, converterError.codes.SCHEMA_REJECTED);
    this.name = DataError.name;
  }
}

/** Only a `RegistryRejection` lets a record be skipped. Every other failure is retriable, even refused credentials. */
export class RegistryClient {
  private readonly endpoints: RegistryEndpoint[];
  private readonly timeoutMs: number;
  private readonly query: object;
  private readonly missingWaitMs: number;
  private impatientUntil = 0;

  constructor(values: AvroSettings, config: Config) {
    this.timeoutMs = Math.min(values['http.connect.timeout.ms'] + values['http.read.timeout.ms'], MAX_TIMER_MS);
    this.missingWaitMs = values['missing.schema.wait.ms'];
    this.query = values['normalize.schemas'] ? { normalize: true } : {};
    this.endpoints = values['schema.registry.url'].map((url) => {
      const host = url.origin + url.pathname.replace(/\/+$/, '');
      const tls = url.protocol === 'https:' ? tlsOptions(values) : {};
      const api = clientModule.default({ host, clientId: 'penstock', middlewares: [sendOverHttp(() => tls) as never] });
      return { host, api, headers: requestHeaders(url, values, config) };
    });
  }

  async register(subject: string, schema: string, signal: AbortSignal): Promise<number> {
    const call: Call = (api, common) => api.Subject.register({ ...common, ...this.query, subject, body: { schema } });
    return (await this.request(`register a schema under the subject ${subject}`, 'id', call, signal, false)).id;
  }

  async idOf(subject: string, schema: string, signal: AbortSignal): Promise<number> {
    const call: Call = (api, common) => api.Subject.registered({ ...common, ...this.query, subject, body: { schema } });
    const what = `find the schema under the subject ${subject}, as auto.register.schemas=false demands`;
    return (await this.lookUp(what, 'id', call, signal)).id;
  }

  /** Undefined if the subject lacks the schema, as on a topic that is a copy of another. */
  async versionOf(subject: string, { schema, references }: Reply, signal: AbortSignal): Promise<number | undefined> {
    const call: Call = (api, common) => api.Subject.registered({ ...common, subject, body: { schema, references } });
    try {
      return (await this.request(`find a schema under the subject ${subject}`, 'version', call, signal)).version;
    } catch (error) {
      if (error instanceof RegistryRejection && error.status === NOT_FOUND) return undefined;
      throw error;
    }
  }

  /** The schema, and the texts of those that it refers to, each after its own references. */
  async schemaOf(id: number, signal: AbortSignal): Promise<Reply & { schema: string; referred: string[] }> {
    const call: Call = (api, common) => api.Schema.find({ ...common, id });
    const found = await this.lookUp(`find the schema with id ${id}`, 'schema', call, signal);
    if ((found.schemaType ?? 'AVRO') !== 'AVRO') {
      throw converterError.UNREADABLE_MESSAGE(
        `The schema with id ${id} is ${found.schemaType}, which AvroConverter cannot read`,
      );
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
      const found = await this.lookUp(what, 'schema', call, signal);
      texts.push(...(await this.referredBy(found, seen, signal)), found.schema);
    }
    return texts;
  }

  /**
   * A replica may not yet have a schema that has just been registered, so the registries are asked in turn for a while.
   * A topic that is not Avro can name a new id in every record, and waiting for each would stop its sink.
   */
  private async lookUp<Key extends Needed>(what: string, needed: Key, call: Call, signal: AbortSignal) {
    const start = performance.now();
    const giveUpAt = start < this.impatientUntil ? start : start + this.missingWaitMs;
    for (const backoff = new Backoff(FIRST_RECHECK_MS, MAX_RECHECK_MS); ; await backoff.wait(signal)) {
      const askedAt = performance.now();
      try {
        return await this.request(what, needed, call, signal);
      } catch (error) {
        if (!(error instanceof RegistryRejection) || error.status !== NOT_FOUND) throw error;
        this.rotate();
        if (askedAt < giveUpAt) continue;
        if (giveUpAt > start) this.impatientUntil = performance.now() + IMPATIENCE_MS;
        throw error;
      }
    }
  }

  private async request<Key extends Needed>(
    what: string,
    needed: Key,
    call: Call,
    signal: AbortSignal,
    mayBeMissing = true,
  ) {
    const failures: string[] = [];
    for (const { host, api, headers } of [...this.endpoints]) {
      const timeout = AbortSignal.timeout(this.timeoutMs);
      const either = AbortSignal.any([signal, timeout]);
      try {
        const { status, body } = (await call(api, { headers, signal: either })) as HttpReply;
        const reply: Reply | null = parseObject(body.toString());
        const isSuccess = status >= 200 && status < 300;
        if (isSuccess && isAnswer(needed, reply?.[needed])) return reply as Reply & Required<Pick<Reply, Key>>;
        const reason = String(reply?.message || '').slice(0, MAX_REASON_LENGTH);
        const rejections = status === NOT_FOUND && mayBeMissing ? MISSING : REFUSED[status];
        if (rejections?.includes(reply?.error_code ?? Number.NaN)) {
          throw new RegistryRejection(`The schema registry could not ${what}: ${reason} (HTTP ${status})`, status);
        }
        failures.push(`${host}: ${isSuccess ? NOT_A_REGISTRY : explain(status, reason, body)}`);
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof RegistryRejection) throw error;
        failures.push(`${host}: ${timeout.aborted ? `no reply in ${this.timeoutMs} ms` : messageOf(error)}`);
      }
      this.rotate();
    }
    // A registry that comes back may be behind for a while.
    this.impatientUntil = 0;
    throw converterError.SCHEMA_REGISTRY_UNAVAILABLE(
      `Could not ask the schema registry to ${what} (${failures.join('; ')}).`,
    );
  }

  private rotate(): void {
    this.endpoints.push(this.endpoints.shift() as RegistryEndpoint);
  }
}

/** A gateway's own reply may have a member of the same name, such as the `id` of the request. */
const isAnswer = (needed: Needed, value: unknown): boolean =>
  needed === 'schema' ? typeof value === 'string' : Number.isInteger(value);

function explain(status: number, reason: string, body: Buffer): string {
  if (status === 401 || status === 403) return `HTTP ${status}. Check the converter's basic.auth.* or bearer.auth.*`;
  if (status === NOT_FOUND) return 'HTTP 404. Check the path in schema.registry.url';
  const text = body.toString('utf8', 0, MAX_REASON_LENGTH);
  return reason || `Error, status ${status}${text && `: ${text}`}`;
}

/** Long enough that bad records do not flood the registry, and short enough that a repair is soon noticed. */
const REJECTION_TTL_MS = 1000;

type Entry<T> = { readonly value: T } | { readonly rejection: DataError; readonly expires: number };

/** Caches the registry's replies and rejections, so that the converter can stay synchronous. */
export class RegistryCache<T> {
  private readonly entries = new Map<string, Entry<T>>();

  constructor(private readonly capacity: number) {}

  /** Throws `NotReady` until `request` has settled. */
  get(key: string, request: (signal: AbortSignal) => Promise<T>): T {
    const entry = this.entries.get(key);
    if (entry && 'value' in entry) return entry.value;
    if (entry && Date.now() < entry.expires) throw entry.rejection;
    throw new NotReady(async (signal) => {
      try {
        this.keep(key, { value: await request(signal) });
      } catch (error) {
        if (error instanceof DataError) this.keep(key, { rejection: error, expires: Date.now() + REJECTION_TTL_MS });
        throw error;
      }
    });
  }

  private keep(key: string, entry: Entry<T>): void {
    this.entries.delete(key);
    if (this.entries.size >= this.capacity) this.entries.delete(this.entries.keys().next().value as string);
    this.entries.set(key, entry);
  }
}
