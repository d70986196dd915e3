import { ConnectError, messageOf } from '../api/index.js';
import { errorCatalog } from '../support/error-codes.js';

export const clusterError = errorCatalog({
  retry: {
    GROUP_UNSETTLED: {
      meaning: 'The workers are rebalancing, or this worker cannot join their group.',
      remedy: 'Wait for the rebalance to end. If it lasts, check that the worker reaches Kafka.',
    },
    PEER_UNAVAILABLE: {
      meaning: "This worker cannot reach another worker's REST API.",
      remedy: 'Check that the other worker runs, and that this one reaches its rest.advertised.* address.',
    },
  },
  manual: {
    GROUP_REFUSED: {
      meaning: 'Kafka does not let the worker join its group, or the group belongs to another kind of client.',
      remedy: 'Correct the group.id, the ACL or the session.timeout.ms that the message names.',
      outcome: 'startup',
    },
    TASK_SUPERSEDED: {
      meaning: 'A starting task was replaced, because the connector has newer task configs.',
      remedy: 'Nothing is needed. The task starts with the newer configs.',
      outcome: 'stopping',
    },
    REQUEST_INVALID: {
      meaning: 'The request is malformed, or has an invalid config.',
      remedy: 'Correct what the message names, and send the request again.',
      outcome: 'request',
    },
    REQUEST_DENIED: {
      meaning: 'The request has no valid login, or is not allowed (HTTP 401 or 403).',
      remedy: 'Log in as a user who may do this, or turn on the feature that the message names.',
      outcome: 'request',
    },
    REQUEST_NOT_FOUND: {
      meaning: 'There is no such route, connector, task or plugin (HTTP 404).',
      remedy: 'Check the path, and the name of the connector, task or plugin.',
      outcome: 'request',
    },
    REQUEST_CONFLICT: {
      meaning: 'The workers are rebalancing, or the request conflicts with something that exists (HTTP 409).',
      remedy: 'Send the request again once the rebalance has ended, or choose a name that is free.',
      outcome: 'request',
    },
    REQUEST_FAILED: {
      meaning: 'The worker could not complete the request, or is too busy (HTTP 429 or 5xx).',
      remedy: "Send the request again. If it keeps failing, check the worker's log.",
      outcome: 'request',
    },
  },
});

function codeOfStatus(status: number): keyof typeof clusterError.codes {
  if (status === 401 || status === 403) return 'REQUEST_DENIED';
  if (status === 404) return 'REQUEST_NOT_FOUND';
  if (status === 409) return 'REQUEST_CONFLICT';
  return status >= 500 || status === 429 ? 'REQUEST_FAILED' : 'REQUEST_INVALID';
}

/** A request that cannot be served, with the HTTP status that Connect gives it. Its caller decides whether to repeat it. */
export class RequestError extends ConnectError {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message, clusterError.codes[codeOfStatus(status)]);
  }
}

/** Runs a check of what the client sent. Whatever the check throws becomes a 400. */
export function orBadRequest<T>(check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw new RequestError(400, messageOf(error));
  }
}

/** A request that only another worker can serve. */
export class WrongWorkerError extends RequestError {
  /** `workerUrl` is null while a rebalance leaves that worker unknown. */
  constructor(readonly workerUrl: string | null) {
    super(409, 'Request cannot be completed because a rebalance is expected, or under way. Try again.');
  }
}
