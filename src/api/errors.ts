import { API_CODES, withCode } from './error-codes.js';

/**
 * What a failure calls for. `retry`: it may pass by itself. `manual`: a person must act, and the task fails until then.
 * `bad-record`: one record is at fault, and `errors.tolerance` decides.
 */
export type ErrorPolicy = 'retry' | 'manual' | 'bad-record';

export interface ConnectErrorOptions extends ErrorOptions {
  /** Names the kind of failure, and stays the same from release to release. */
  readonly code?: string;
  /** What helps with every failure of that code. The message has what is particular to this one. */
  readonly remedy?: string;
}

/** A failure that a person can act on. Its message names the cause. */
export class ConnectError extends Error {
  readonly code: string;
  readonly remedy: string;

  constructor(message: string, options: ConnectErrorOptions = {}) {
    super(message, options);
    this.name = new.target.name;
    // A subclass may derive its policy from its code, so the policy is not read before the code is set.
    this.code = options.code ?? DEFAULT_CODES[this.policy];
    this.remedy = options.remedy ?? API_CODES[DEFAULT_CODES[this.policy]].remedy;
  }

  get policy(): ErrorPolicy {
    return 'manual';
  }
}

const DEFAULT_CODES = { retry: 'PLUGIN_RETRYING', manual: 'PLUGIN_FAILED', 'bad-record': 'BAD_RECORD' } as const;

/** A record that does not fit its schema, or that a converter or transform cannot handle. */
export class DataError extends ConnectError {
  override get policy(): ErrorPolicy {
    return 'bad-record';
  }
}

/** Another process may hold what the task needs, such as a lock. The worker never restarts such a task by itself. */
export class ContestedError extends ConnectError {}

/** A failure that may pass. A source task that throws it is started again from its stored offsets. */
export class RetriableError extends ConnectError {
  readonly retryAfterMs: number;

  constructor(message: string, options: ConnectErrorOptions & { retryAfterMs?: number } = {}) {
    super(message, options);
    this.retryAfterMs = options.retryAfterMs ?? 1000;
  }

  override get policy(): ErrorPolicy {
    return 'retry';
  }
}

export interface ConfigProblem {
  readonly key: string;
  /** A whole sentence that names the key, since it is also shown without it. */
  readonly message: string;
}

export class ConfigError extends ConnectError {
  constructor(readonly problems: readonly ConfigProblem[]) {
    super(problems.map((problem) => problem.message).join('\n'), withCode('INVALID_CONFIG'));
  }
}

export function messageOf(error: unknown): string {
  // Node reports a refused connection to a host with several addresses as an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}
