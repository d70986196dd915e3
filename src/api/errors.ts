/** A failure that a person can act on: its message names the cause and the remedy. */
export class ConnectError extends Error {
  constructor(message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
  }
}

/** A record that does not fit its schema, or that a converter or transform cannot handle. */
export class DataError extends ConnectError {}

/** Another may hold what the task needs, such as its slot. The worker never restarts such a task by itself. */
export class ContestedError extends ConnectError {}

/** A failure that may pass. A source task that throws it is started again from its stored offsets. */
export class RetriableError extends ConnectError {
  readonly retryAfterMs: number;

  constructor(message: string, options: ErrorOptions & { retryAfterMs?: number } = {}) {
    super(message, options);
    this.retryAfterMs = options.retryAfterMs ?? 1000;
  }
}

export interface ConfigProblem {
  readonly key: string;
  /** A whole sentence that names the key, since it is also shown without it. */
  readonly message: string;
}

export class ConfigError extends ConnectError {
  constructor(readonly problems: readonly ConfigProblem[]) {
    super(problems.map((problem) => problem.message).join('\n'));
  }
}

export function messageOf(error: unknown): string {
  // Node reports a refused connection to a host with several addresses as an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}
