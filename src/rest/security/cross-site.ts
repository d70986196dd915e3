import { isIP } from 'node:net';
import type { Request, RequestHandler } from 'express';
import { RequestError } from '../../cluster/error-codes.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import { isLoopback } from './config.js';

/** The name alone, in lower case and with no brackets or final dot. Empty if it is no host. */
function nameOf(host: string): string {
  const url = `http://${isIP(host) === 6 ? `[${host}]` : host}`;
  return URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$|\.$/g, '') : '';
}

/**
 * A site can point its own name at 127.0.0.1, and the browser then takes the worker for a part of that site. Only the
 * `Host` header gives that away. A listener on the network has names that the worker cannot know unless they are listed.
 */
export function refuseForeignHosts(
  settings: WorkerSettings,
  listener: { readonly host: string; readonly address: string },
): RequestHandler[] {
  const listed = settings['penstock.rest.allowed.hosts'];
  if (listed.includes('*') || (listed.length === 0 && !isLoopback(listener.address))) return [];
  const own = ['localhost', listener.host, settings['rest.advertised.host.name'] ?? '', ...listed];
  const names = new Set(own.map(nameOf).filter(Boolean));
  const check: RequestHandler = (request, _response, next) => {
    const name = nameOf(request.get('host') ?? 'localhost');
    const isOwnAddress = isIP(name) !== 0 && (isLoopback(name) || !isLoopback(listener.address));
    if (names.has(name) || isOwnAddress) return next();
    throw new RequestError(403, 'The Host header names another server. List that name in penstock.rest.allowed.hosts.');
  };
  return [check];
}

/** Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback. Elsewhere `Origin` tells, on all but a plain GET. */
export function isFromAnotherSite(request: Request): boolean {
  const site = request.get('sec-fetch-site');
  if (site === 'same-origin' || site === 'none') return false;
  // A person may follow a link to the console. The page that has the link sees nothing of it.
  if (site !== undefined) return !(request.method === 'GET' && request.get('sec-fetch-dest') === 'document');
  const origin = request.get('origin');
  if (origin === undefined) return false;
  // No page can add X-Forwarded-Host to a request for another site without a preflight, which is refused.
  const hosts = [request.get('host'), request.get('x-forwarded-host')?.split(',')[0]?.trim()];
  if (!URL.canParse(origin)) return true;
  const { protocol, origin: page } = new URL(origin);
  const isPage = (url: string): boolean => page !== 'null' && URL.canParse(url) && new URL(url).origin === page;
  return !hosts.some((host) => host !== undefined && isPage(`${protocol}//${host}`));
}

/** Comes after `cors`, whose header shows that the origin is listed. Clients other than browsers send neither header. */
export const refuseOtherSites: RequestHandler = (request, response, next) => {
  if (response.hasHeader('Access-Control-Allow-Origin') || !isFromAnotherSite(request)) return next();
  throw new RequestError(403, "Another site's page sent this request. List it in access.control.allow.origin.");
};
