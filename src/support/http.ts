// Penstock's HTTP client. `fetch` would refuse some ports, take no TLS options, and cost a WebAssembly parser's memory.
import { type IncomingHttpHeaders, type IncomingMessage, request as requestOverHttp } from 'node:http';
import type { ConnectionOptions } from 'node:tls';
import { withTimeout } from './waiting.js';

const MAX_REPLY_BYTES = 128 * 1024 * 1024;

export type TlsSource = () => ConnectionOptions | Promise<ConnectionOptions>;

export interface HttpRequest {
  /** GET by default. */
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: Buffer | string;
  /** Called only for an https: URL. */
  readonly tls?: TlsSource;
  /** Covers the whole exchange. By default only `signal` ends it. */
  readonly timeoutMs?: number;
  readonly maxReplyBytes?: number;
  readonly signal?: AbortSignal;
}

export interface HttpReply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

/**
 * Makes one request on a connection of its own, and follows no redirect, so credentials go nowhere else. Any status is
 * a reply. Rejects with the signal's reason, with what `tls` threw, or with an error whose message is a clause for the
 * caller's own message. Node's errors keep their `code`.
 */
export function httpRequest(url: URL, request: HttpRequest = {}): Promise<HttpReply> {
  const { method, body, tls, timeoutMs = Number.POSITIVE_INFINITY, maxReplyBytes = MAX_REPLY_BYTES } = request;
  const headers = { ...request.headers, ...(body !== undefined && { 'content-length': Buffer.byteLength(body) }) };
  const exchange = async (signal: AbortSignal): Promise<HttpReply> => {
    const isHttps = url.protocol === 'https:';
    const send = isHttps ? (await import('node:https')).request : requestOverHttp;
    const options = { ...(isHttps && (await tls?.())), method, headers, signal, agent: false };
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      send(url, options, resolve).on('error', reject).end(body);
    });
    const chunks: Buffer[] = [];
    let length = 0;
    for await (const chunk of reply as AsyncIterable<Buffer>) {
      length += chunk.length;
      if (length > maxReplyBytes) throw new Error(`the reply is over ${maxReplyBytes} bytes`);
      chunks.push(chunk);
    }
    return { status: reply.statusCode ?? 500, headers: reply.headers, body: Buffer.concat(chunks) };
  };
  const timedOut = (): Error => new Error(`no answer came within ${timeoutMs / 1000} s`);
  return withTimeout(timeoutMs, timedOut, exchange, request.signal);
}
