import type { Request } from 'express';
import type { WrongWorkerError } from '../cluster/errors.js';
import { requestPeer } from '../cluster/peer-request.js';
import type { Call, Reply } from './route.js';

/** Passes a request on to the worker that can serve it. Two hops reach a job's owner by way of the leader. */
export async function forward(request: Request, call: Call, refusal: WrongWorkerError): Promise<Reply> {
  const hop = call.query.get('forward')?.toLowerCase();
  if (refusal.workerUrl === null || (hop !== undefined && hop !== 'true')) throw refusal;
  const url = new URL(refusal.workerUrl);
  url.pathname = request.path;
  url.search = call.query.toString();
  url.searchParams.set('forward', String(hop === undefined));
  const authorization = call.header('authorization');
  const headers: Record<string, string> = authorization === undefined ? {} : { authorization };
  const { status, body, location } = await requestPeer(
    { method: request.method, url, headers, body: call.body },
    call.signal,
  );
  return {
    status,
    body: body.length > 0 ? body : undefined,
    location: location === undefined ? undefined : new URL(location, url).pathname,
  };
}
