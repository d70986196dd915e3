import type { Request, RequestHandler, Response } from 'express';
import { RequestError } from '../../cluster/error-codes.js';
import { SIGNATURE_HEADER } from '../../cluster/group/signatures.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import type { Call, Reply, RestContext, Route } from '../route.js';
import { Accounts } from './accounts.js';
import { isFromAnotherSite } from './cross-site.js';
import { maskingReplacer } from './masking.js';

/** Workers call these on their leader with a signature, and no password. */
const SIGNED_ROUTES = ['POST /connectors/:name/tasks', 'PUT /connectors/:name/fence'];
/**
 * The console's files hold no data. A browser cannot send a token to load a page, so the page must be open to ask for
 * one.
 */
const CONSOLE_ROUTES = ['GET /console', 'GET /console/style.css', 'GET /console/:script'];
const SAFE_METHODS = ['GET', 'HEAD', 'OPTIONS'];

/** Decides who may call a route, and what they see of its reply. */
export class Guard {
  private readonly accounts: Accounts;
  private readonly admittedAs = new WeakMap<Request, 'admin' | 'readonly' | 'worker' | 'anyone'>();
  private readonly names = new WeakMap<Request, string | null>();

  constructor(settings: WorkerSettings) {
    this.accounts = new Accounts(settings);
  }

  /** Logs the caller in, before the body is read. With no route, it guards the replies to unknown paths and methods. */
  admit(route?: Route): RequestHandler {
    const line = `${route?.method} ${route?.path}`;
    const isOpen = line === 'GET /health' || (this.accounts.takesTokens && CONSOLE_ROUTES.includes(line));
    return async (request, response, next) => {
      if (isOpen) this.admittedAs.set(request, 'anyone');
      else if (SIGNED_ROUTES.includes(line) && request.get(SIGNATURE_HEADER)) this.admittedAs.set(request, 'worker');
      else this.admittedAs.set(request, await this.logIn(request, response, route));
      next();
    };
  }

  callerName(request: Request): string | null {
    return this.names.get(request) ?? null;
  }

  isReadOnly(request: Request): boolean {
    return this.admittedAs.get(request) === 'readonly';
  }

  async serve(request: Request, call: Call, context: RestContext, handle: () => Promise<Reply>): Promise<Reply> {
    const caller = this.admittedAs.get(request);
    if (caller === 'worker') {
      // The routes' own check passes anything in a group that does not sign.
      const { signatures } = context.herder.leadership;
      if (!signatures) throw new RequestError(403, 'A standalone worker takes no calls from other workers.');
      signatures.verify(call.body, call.header);
    }
    const reply = await handle();
    if (caller !== 'readonly' || reply.body === undefined || Buffer.isBuffer(reply.body)) return reply;
    const replacer = await maskingReplacer(context, call);
    return { ...reply, body: Buffer.from(JSON.stringify(reply.body, replacer)) };
  }

  /** Renames the Basic challenge for the console, or the browser would put its password dialog over the console's form. */
  private challengesFor(request: Request): readonly string[] {
    const { challenges, takesTokens } = this.accounts;
    const hasForm = takesTokens && request.get('x-requested-with') === 'penstock-console';
    return hasForm ? challenges.map((challenge) => challenge.replace(/^Basic/, 'X-Basic')) : challenges;
  }

  private async logIn(request: Request, response: Response, route?: Route): Promise<'admin' | 'readonly'> {
    const session = await this.accounts.sessionOf(request.get('authorization'));
    if (!session) {
      response.setHeader('WWW-Authenticate', this.challengesFor(request));
      throw new RequestError(401, 'User cannot access the resource. Send a valid password or token.');
    }
    const { name, role } = session;
    this.names.set(request, name);
    if (SAFE_METHODS.includes(request.method) || route?.onlyReads) return role;
    if (role === 'readonly') throw new RequestError(403, 'This user may only read (penstock.rest.readonly.names).');
    // A browser adds a password that it remembers to any page's form, and a lone "*" among the origins admits any page.
    const isForeign = isFromAnotherSite(request);
    if (isForeign && !response.hasHeader('Access-Control-Allow-Credentials') && !request.is('json')) {
      throw new RequestError(403, "Another site's page sent this request. List it in access.control.allow.origin.");
    }
    return role;
  }
}
