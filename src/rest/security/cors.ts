import type { RequestHandler } from 'express';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';

const DEFAULT_METHODS = ['GET', 'POST', 'HEAD'];
const PREFLIGHT_LIFETIME_S = 1800;

function originPattern(origin: string): RegExp {
  return new RegExp(`^${origin.replace(/[^\w*]/g, '\\$&').replaceAll('*', '.*')}$`, 'i');
}

/** This middleware must come before any login, since a browser sends no credentials with a preflight. */
export function cors(settings: WorkerSettings): RequestHandler {
  const origins = settings['access.control.allow.origin'];
  const named = origins.filter((origin) => origin !== '*').map(originPattern);
  const listed = settings['access.control.allow.methods'].map((method) => method.toUpperCase());
  const methods = listed.length > 0 ? listed : DEFAULT_METHODS;
  return (request, response, next) => {
    const origin = request.get('origin');
    response.vary('Origin');
    const isNamed = origin !== undefined && named.some((pattern) => pattern.test(origin));
    if (origin === undefined || !(isNamed || origins.includes('*'))) return next();
    response.setHeader('Access-Control-Allow-Origin', origin);
    // A lone "*" would otherwise let every page use a password that the browser remembers.
    if (isNamed) response.setHeader('Access-Control-Allow-Credentials', 'true');
    if (request.method !== 'OPTIONS' || !request.get('access-control-request-method')) return next();
    response.setHeader('Access-Control-Allow-Methods', methods.join(','));
    response.setHeader('Access-Control-Allow-Headers', 'X-Requested-With,Content-Type,Accept,Origin,Authorization');
    response.setHeader('Access-Control-Max-Age', PREFLIGHT_LIFETIME_S).status(204).end();
  };
}
