import { ConnectError } from '../api/index.js';

/** A request that cannot be served, with the HTTP status that Connect gives it. */
export class RequestError extends ConnectError {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** A request that only another worker can serve. */
export class WrongWorkerError extends RequestError {
  constructor(
    /** Null while a rebalance leaves it unknown. */
    readonly workerUrl: string | null,
  ) {
    super(409, 'Request cannot be completed because a rebalance is expected, or under way. Try again.');
  }
}
