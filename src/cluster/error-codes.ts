import { ConnectError, messageOf } from '../api/index.js';
import { errorCatalog } from '../support/error-codes.js';

export const clusterError = errorCatalog({
  retry: {
    GROUP_UNSETTLED: 'Wait for the rebalance to end. If it lasts, check that the worker reaches Kafka.',
    PEER_UNAVAILABLE: 'Check that the other worker runs, and that this one reaches its rest.advertised.* address.',
  },
  manual: {
    GROUP_REFUSED: 'Correct the group.id, the ACL or the session.timeout.ms that the message names.',
    TASK_SUPERSEDED: 'Let the run with the newer configs take over.',
    REQUEST_INVALID: 'Correct what the message names, and send the request again.',
    REQUEST_DENIED: 'Log in as a user who may do this, or turn on the feature that the message names.',
    REQUEST_NOT_FOUND: 'Check the path, and the name of the connector, task or plugin.',
    REQUEST_CONFLICT: 'Send the request again once the rebalance has ended, or choose a name that is free.',
    REQUEST_FAILED: "Send the request again. If it keeps failing, check the worker's log.",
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
