import { ConnectError, ContestedError, messageOf, RetriableError } from '../../api/index.js';
import { KafkaError } from '../../kafka/index.js';
import { traceOf } from '../../support/trace.js';
import type { CallResult, SerializedFailure } from './protocol.js';

/** A failure that happened on another thread. */
export class RemoteError extends ConnectError {
  constructor(readonly failure: SerializedFailure) {
    super(failure.message);
  }
}

function isContested(error: unknown): boolean {
  const seen = new Set<Error>();
  for (let cause = error; cause instanceof Error && !seen.has(cause); cause = cause.cause) {
    if (cause instanceof ContestedError || (cause instanceof KafkaError && cause.fenced)) return true;
    seen.add(cause);
  }
  return false;
}

export function failureOf(error: unknown, redact = (text: string): string => text): SerializedFailure {
  if (error instanceof RemoteError) return error.failure;
  return {
    message: redact(messageOf(error)),
    trace: redact(traceOf(error)),
    retriable: error instanceof RetriableError,
    contested: isContested(error),
  };
}

export async function outcomeOf<T>(work: () => Promise<T>, redact?: (text: string) => string): Promise<CallResult<T>> {
  try {
    return { value: await work() };
  } catch (error) {
    return { failure: failureOf(error, redact) };
  }
}

export function unwrap<T>(outcome: CallResult<T>): T {
  if (outcome.failure) throw new RemoteError(outcome.failure);
  return outcome.value;
}
