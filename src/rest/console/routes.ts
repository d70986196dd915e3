import { readFile } from 'node:fs/promises';
import { RequestError } from '../../cluster/error-codes.js';
import { PACKAGE_ROOT } from '../../support/package-root.js';
import { ok, type Reply, type Route } from '../route.js';
import { PAGE } from './page.js';

const bundled = async (name: string): Promise<Reply> =>
  ok(await readFile(new URL(`dist/src/console/${name}`, PACKAGE_ROOT)));

function served(path: string, type: string, handle: Route['handle']): Route {
  return { method: 'GET', path, early: true, produces: `${type}; charset=utf-8`, handle };
}

/** The console is a client of the REST API like any other, so it can do only what its user's login can. */
export const consoleRoutes: readonly Route[] = [
  served('/console', 'text/html', () => ok(Buffer.from(PAGE))),
  served('/console/style.css', 'text/css', () => bundled('style.css')),
  served('/console/:script', 'text/javascript', ({ param }) => {
    if (param('script') !== 'main.js') throw new RequestError(404, 'HTTP 404 Not Found');
    return bundled('main.js');
  }),
];
