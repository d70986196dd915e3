import { readFile } from 'node:fs/promises';
import { RequestError } from '../../cluster/error-codes.js';
import { type Call, ok, type Reply, type Route } from '../route.js';

async function script({ param }: Call): Promise<Reply> {
  const name = param('script');
  const code =
    /^[a-z-]+\.js$/.test(name) && (await readFile(new URL(`../../console/${name}`, import.meta.url)).catch(() => null));
  if (!code) throw new RequestError(404, 'HTTP 404 Not Found');
  return ok(code);
}

/** The console is a client of the REST API like any other, so it can do only what its user's login can. */
export const consoleRoutes: readonly Route[] = [
  {
    method: 'GET',
    path: '/console',
    early: true,
    produces: 'text/html; charset=utf-8',
    handle: async () => ok(Buffer.from((await import('./page.js')).PAGE)),
  },
  { method: 'GET', path: '/console/:script', early: true, produces: 'text/javascript; charset=utf-8', handle: script },
];
