import { type IncomingMessage, request as requestOverHttp } from 'node:http';
import { buffer } from 'node:stream/consumers';
import type { ConnectionOptions } from 'node:tls';
import { messageOf } from '../api/index.js';
import { RequestError } from './errors.js';

export interface PeerRequest {
  readonly method: string;
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: Buffer;
}

export interface PeerReply {
  readonly status: number;
  readonly location: string | undefined;
  readonly body: Buffer;
}

let peerTls = async (): Promise<ConnectionOptions> => ({});

/** Says whom this process's worker trusts, and how it proves itself, in calls over HTTPS. */
export function setPeerTls(options: () => Promise<ConnectionOptions>): void {
  peerTls = options;
}

/** One HTTP call to another worker. `fetch` would refuse some ports, and cost a WebAssembly parser's memory. */
export async function requestPeer(
  { method, url, headers, body }: PeerRequest,
  signal: AbortSignal,
): Promise<PeerReply> {
  const isHttps = url.protocol === 'https:';
  try {
    const request = isHttps ? (await import('node:https')).request : requestOverHttp;
    const tls = isHttps ? await peerTls() : {};
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      const allHeaders = { ...headers, 'content-type': 'application/json', 'content-length': body.length };
      request(url, { ...tls, method, headers: allHeaders, signal, agent: false }, resolve)
        .on('error', reject)
        .end(body);
    });
    return { status: reply.statusCode ?? 500, location: reply.headers.location, body: await buffer(reply) };
  } catch (error) {
    signal.throwIfAborted();
    throw new RequestError(
      500,
      `Cannot reach the worker at ${url.origin}: ${messageOf(error)}. If it is running, check its ` +
        `rest.advertised.host.name and rest.advertised.port${isHttps ? ", and that the workers trust each other's certificates" : ''}.`,
    );
  }
}
