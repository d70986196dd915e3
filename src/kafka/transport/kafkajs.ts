import { once } from 'node:events';
import { createRequire } from 'node:module';
import { type ConnectOpts, isIP, Socket, type SocketConstructorOpts } from 'node:net';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import { messageOf } from '../../api/index.js';
import { formatAddress } from '../protocol/addresses.js';
import { loginFailed } from '../protocol/error-codes.js';
import { KafkaError } from '../protocol/errors.js';
import type { Requests, VersionRange } from './requests.js';
import { meterSocket } from './traffic.js';

// Every use of kafkajs's internals is in this file, which is why its version is pinned.

export type ApiVersionRanges = ReadonlyMap<number, VersionRange>;

/** A request whose body Penstock has encoded itself. */
export interface RawRequest {
  readonly apiKey: number;
  readonly apiVersion: number;
  readonly body: readonly Uint8Array[];
  /** Called just before the bytes go to the socket, with no wait between. If it throws, they are not sent. */
  readonly beforeWrite?: () => void;
}

/** A request that Penstock can encode in several versions. The newest that the broker takes is sent. */
export interface VersionedRequest<Reply> extends VersionRange, Pick<RawRequest, 'apiKey' | 'beforeWrite'> {
  encode(version: number): readonly Uint8Array[];
  /** `throttleMs` is for how long a quota holds the connection back from now on. */
  decode(payload: Buffer, version: number): Reply & { readonly throttleMs: number };
}

/** A request that could not be sent at all. The connection stays usable, and a retry would fail in the same way. */
export class UnsendableError extends KafkaError {
  constructor(message: string) {
    super('KAFKA_UNSUPPORTED_REQUEST', message);
  }
}

interface Codec {
  request: { apiKey: number; apiVersion: number; encode(): Promise<unknown> };
  response: { decode(payload: Buffer): Promise<unknown> };
}

interface RequestQueue {
  pending: unknown[];
  inflight: ReadonlyMap<number, unknown>;
  push(request: { entry: object; expectResponse: boolean; sendRequest(): void }): void;
  scheduleCheckPendingRequests(): void;
  destroy(): void;
}

interface Connection {
  requestQueue: RequestQueue;
  /** What has arrived of an unfinished reply, and that reply's whole size. */
  chunks: Buffer[];
  bytesBuffered: number;
  bytesNeeded: number;
  connect(): Promise<void>;
  send(codec: object): Promise<unknown>;
  processData(data: Buffer): void;
  nextCorrelationId(): number;
  failIfNotConnected(): void;
  rejectRequests(error: Error): void;
}

interface TransportOptions {
  readonly host: string;
  readonly port: number;
  readonly clientId: string;
  readonly connectionTimeout: number;
  onClose(): void;
}

const load = createRequire(import.meta.url);
const KafkaJsConnection: new (options: object) => Connection = load('kafkajs/src/network/connection.js');
const apiKeys: Record<keyof Requests, number> = load('kafkajs/src/protocol/requests/apiKeys.js');
const definitions: Record<keyof Requests, { versions: string[]; protocol(of: object): (request: unknown) => Codec }> =
  load('kafkajs/src/protocol/requests/index.js').requests;

/** Load balancers drop a connection that is silent for a few minutes. */
const KEEP_ALIVE_MS = 60_000;

/** Failures reach the caller as errors; kafkajs would log them too. */
const silent = { namespace: () => silent, debug() {}, info() {}, warn() {}, error() {} };

/** The first CreateTopics that takes -1 for the broker's defaults. Its layout is that of kafkajs's newest. */
const CREATE_TOPICS_WITH_DEFAULTS = 4;
const JOIN_GROUP_WITH_INSTANCE_ID = 5;

const nameOf = (apiKey: number): string =>
  Object.entries(apiKeys).find(([, key]) => key === apiKey)?.[0] ?? `request ${apiKey}`;

const unencodable = (name: string, error: unknown): Error =>
  new UnsendableError(`A ${name} request cannot be encoded (${messageOf(error)}). A name in it may be too long.`);

function codecFor(name: keyof Requests, request: unknown, versions: ApiVersionRanges): Codec {
  const offered = versions.get(apiKeys[name])?.maxVersion ?? 0;
  const version = Math.min(offered, Math.max(...definitions[name].versions.map(Number)));
  const codec = definitions[name].protocol({ version })(request);
  if (name === 'CreateTopics') codec.request.apiVersion = Math.min(offered, CREATE_TOPICS_WITH_DEFAULTS);
  return codec;
}

/** Sends a SASL message, and gives the broker's answer. */
export type SaslExchange = (message: Buffer) => Promise<Buffer>;

interface SaslStep {
  request: { encode(): Promise<Buffer> };
  response: { decode(payload: Buffer): Promise<unknown>; parse(decoded: unknown): Promise<unknown> };
}

const PASSWORD_MECHANISMS = { PLAIN: 'plain', 'SCRAM-SHA-256': 'scram256', 'SCRAM-SHA-512': 'scram512' } as const;
const LENGTH_BYTES = 4;

function withLength(bytes: Buffer): Buffer {
  const framed = Buffer.concat([Buffer.alloc(LENGTH_BYTES), bytes]);
  framed.writeInt32BE(bytes.length);
  return framed;
}

/**
 * Runs one of kafkajs's mechanisms. The exchange's own failure is kept, since kafkajs reports a lost connection and a
 * wrong password alike.
 */
export async function logInWithPassword(
  mechanism: keyof typeof PASSWORD_MECHANISMS,
  options: ReadonlyMap<string, string>,
  exchange: SaslExchange,
): Promise<void> {
  const credentials = { username: options.get('username') ?? '', password: options.get('password') ?? '' };
  let failure: unknown;
  const saslAuthenticate = async ({ request, response }: SaslStep): Promise<unknown> => {
    const answer = await exchange((await request.encode()).subarray(LENGTH_BYTES)).catch((error: unknown) => {
      failure = error;
      throw error;
    });
    return response.parse(await response.decode(withLength(answer)));
  };
  const provider = load(`kafkajs/src/broker/saslAuthenticator/${PASSWORD_MECHANISMS[mechanism]}.js`)(credentials);
  try {
    await provider({ logger: silent, saslAuthenticate }).authenticate();
  } catch (error) {
    throw failure ?? loginFailed(`${messageOf(error)}. Check that bootstrap.servers names the right cluster.`);
  }
}

/** Each read from a socket lands here, and is copied at once. */
const readBuffer = Buffer.allocUnsafeSlow(16 * 1024);
/** A server that is no broker may announce any size, so a larger reply is gathered as it comes. */
const MAX_RESERVED_REPLY_BYTES = 16 * 1024 * 1024;

/** One kafkajs connection. Once closed, it is never connected again. */
export class KafkaJsTransport {
  private readonly connection: Connection;
  private readonly clientId: Buffer;
  private largeReply: Buffer | null = null;
  private largeReplyFilled = 0;
  /** This socket's errors reach the caller through `connect`, and later through `socket`. */
  private readonly tcp = new Socket(this.readOptions()).on('error', () => {});
  /** The TCP socket itself, or a TLS socket over it. */
  private socket = this.tcp;

  constructor(private readonly options: TransportOptions) {
    this.clientId = Buffer.from(options.clientId);
    this.connection = new KafkaJsConnection({
      ...options,
      logger: silent,
      // kafkajs's own timeout check polls ten times a second, and leaves a dead connection open.
      enforceRequestTimeout: false,
      socketFactory: ({ onConnect }: { onConnect(): void }) => {
        if (this.socket === this.tcp) queueMicrotask(onConnect);
        return this.socket.once('secureConnect', onConnect);
      },
    });
    // Without this guard, kafkajs's timer arms itself again for ever, and costs an idle worker several percent of a
    // core.
    const queue = this.connection.requestQueue;
    const schedule = queue.scheduleCheckPendingRequests.bind(queue);
    queue.scheduleCheckPendingRequests = () => {
      if (queue.pending.length > 0) schedule();
    };
    // A server that is no broker may send a length that kafkajs throws on, outside any request.
    const processData = this.connection.processData.bind(this.connection);
    this.connection.processData = (data) => {
      try {
        processData(data);
      } catch {
        this.destroy(new Error('its reply is malformed'));
      }
    };
  }

  /** Connects in plaintext if `tls` is null. */
  async connect(tls: ConnectionOptions | null): Promise<void> {
    const { host, port, clientId, onClose } = this.options;
    const { tcp } = this;
    await once(tcp.connect({ host, port }), 'connect');
    if (tcp.errored) throw tcp.errored;
    tcp.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS);
    if (tls) this.socket = connectTls({ socket: tcp, host, ...(!isIP(host) && { servername: host }), ...tls });
    meterSocket(clientId, this.socket.once('close', onClose));
    await this.connection.connect();
  }

  /** Error codes come back as data: kafkajs would throw the first, and drop the rest of the reply. */
  call<Name extends keyof Requests>(
    name: Name,
    parameters: Requests[Name]['request'],
    versions: ApiVersionRanges,
  ): Promise<Requests[Name]['response']> {
    const { request, response } = codecFor(name, parameters, versions);
    if (name !== 'ApiVersions') this.requireVersion(request, versions);
    // An older version would leave the instance id out without a word.
    if (name === 'JoinGroup' && (parameters as Requests['JoinGroup']['request']).groupInstanceId) {
      this.requireVersion({ ...request, apiVersion: JOIN_GROUP_WITH_INSTANCE_ID }, versions);
    }
    const encode = (): Promise<unknown> =>
      request.encode().catch((error: unknown) => {
        throw unencodable(name, error);
      });
    const reply = this.connection.send({
      request: { ...request, encode },
      response: { decode: response.decode, parse: (data: unknown) => data },
    });
    return reply as Promise<Requests[Name]['response']>;
  }

  /** One step of a login. Neither the message nor the answer has a length before it. */
  async authenticate(message: Buffer, versions: ApiVersionRanges): Promise<Requests['SaslAuthenticate']['response']> {
    const reply = await this.call('SaslAuthenticate', { authBytes: withLength(message) }, versions);
    return { ...reply, authBytes: reply.authBytes.subarray(LENGTH_BYTES) };
  }

  async send<Reply>(
    request: VersionedRequest<Reply>,
    versions: ApiVersionRanges,
  ): Promise<Reply & { readonly throttleMs: number }> {
    const { apiKey, minVersion, maxVersion, beforeWrite } = request;
    const apiVersion = Math.max(minVersion, Math.min(maxVersion, versions.get(apiKey)?.maxVersion ?? 0));
    let body: readonly Uint8Array[];
    try {
      body = request.encode(apiVersion);
    } catch (error) {
      throw unencodable(nameOf(apiKey), error);
    }
    const { payload } = await this.sendRaw({ apiKey, apiVersion, body, beforeWrite }, versions);
    return request.decode(payload, apiVersion);
  }

  /** Goes straight to the request queue, since `send` would copy the body twice. */
  sendRaw(request: RawRequest, versions: ApiVersionRanges): Promise<{ payload: Buffer }> {
    const { apiKey, apiVersion, body } = request;
    this.requireVersion(request, versions);
    this.connection.failIfNotConnected();
    const correlationId = this.connection.nextCorrelationId();
    const head = Buffer.allocUnsafe(14 + this.clientId.length);
    head.writeInt32BE(body.reduce((size, part) => size + part.length, head.length - 4));
    head.writeInt16BE(apiKey, 4);
    head.writeInt16BE(apiVersion, 6);
    head.writeInt32BE(correlationId, 8);
    head.writeInt16BE(this.clientId.length, 12);
    head.set(this.clientId, 14);
    return new Promise((resolve, reject) => {
      const sendRequest = (): void => {
        try {
          request.beforeWrite?.();
        } catch (error) {
          reject(error);
          return;
        }
        this.socket.cork();
        for (const part of [head, ...body]) this.socket.write(part);
        this.socket.uncork();
      };
      const entry = { apiKey, apiVersion, correlationId, resolve, reject };
      this.connection.requestQueue.push({ entry, expectResponse: true, sendRequest });
    });
  }

  destroy(reason: Error): void {
    // After a plain close the kernel goes on sending. A request that was given up during an outage could then arrive
    // after its successors: an old offset over a newer one, or a commit in the middle of the next transaction.
    if (this.connection.requestQueue.inflight.size > 0 && this.socket.writable) this.tcp.resetAndDestroy();
    this.connection.rejectRequests(reason);
    this.connection.requestQueue.destroy();
    // Passing the error makes a connect that is still under way clear its timer.
    this.socket.destroy(reason);
  }

  /** TLS does its own reading, and gives kafkajs the chunks. */
  private readOptions(): SocketConstructorOpts & ConnectOpts {
    const buffer = (): Buffer => this.largeReply?.subarray(this.largeReplyFilled) ?? readBuffer;
    return { onread: { buffer, callback: (count) => this.onRead(count) } };
  }

  /** The rest of a large reply is read straight into its place, where kafkajs would gather chunks and copy them all. */
  private onRead(count: number): true {
    const { connection, largeReply } = this;
    if (largeReply) {
      this.largeReplyFilled += count;
      if (this.largeReplyFilled < largeReply.length) return true;
      this.largeReply = null;
    }
    connection.processData(largeReply ?? Buffer.from(readBuffer.subarray(0, count)));
    const { chunks, bytesBuffered, bytesNeeded } = connection;
    if (bytesNeeded - bytesBuffered > readBuffer.length && bytesNeeded <= MAX_RESERVED_REPLY_BYTES) {
      this.largeReply = Buffer.allocUnsafeSlow(bytesNeeded);
      this.largeReplyFilled = Buffer.concat(chunks).copy(this.largeReply);
      connection.chunks = [];
      connection.bytesBuffered = 0;
    }
    return true;
  }

  /** A broker answers a version that it does not know by closing the connection, which looks like an outage. */
  private requireVersion(
    { apiKey, apiVersion }: { apiKey: number; apiVersion: number },
    versions: ApiVersionRanges,
  ): void {
    const range = versions.get(apiKey);
    if (range && range.minVersion <= apiVersion && apiVersion <= range.maxVersion) return;
    throw new UnsendableError(
      `The server at ${formatAddress(this.options)} does not take ${range ? `version ${apiVersion} of ` : ''}${nameOf(apiKey)}. ` +
        'Check that it is a broker, not a controller, and that it has the features which the config asks for.',
    );
  }
}
