import { messageOf } from '../api/index.js';
import { type HttpReply, type HttpRequest, httpRequest, type TlsSource } from '../support/http.js';
import { RequestError } from './error-codes.js';

/** A worker's id, as statuses show it. */
export function workerIdOf({ hostname, port, protocol }: URL): string {
  return `${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`;
}

/** A worker's id has no scheme, so that worker is taken to have the scheme of this one, `own`. */
export function workerUrl(own: URL, workerId: string, path: string): URL {
  return new URL(`${own.protocol}//${workerId}${path}`);
}

/** Calls the REST API of other workers. */
export class PeerClient {
  /** `tls` says whom this worker trusts, and how it proves itself. */
  constructor(private readonly tls: TlsSource) {}

  async request(url: URL, request: HttpRequest & { readonly signal: AbortSignal }): Promise<HttpReply> {
    const headers = { ...request.headers, 'content-type': 'application/json' };
    try {
      return await httpRequest(url, { ...request, headers, tls: this.tls });
    } catch (error) {
      request.signal.throwIfAborted();
      const trust = url.protocol === 'https:' ? ", and that the workers trust each other's certificates" : '';
      throw new RequestError(
        500,
        `Cannot reach the worker at ${url.origin}: ${messageOf(error)}. If it is running, check its ` +
          `rest.advertised.host.name and rest.advertised.port${trust}.`,
      );
    }
  }
}
