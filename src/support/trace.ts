import { ConnectError, messageOf } from '../api/index.js';

/** The trace travels in a status record, which has to fit in a Kafka message. */
const MAX_TRACE_LENGTH = 16_384;
const MAX_CAUSES = 8;

function unexpected(error: Error): string {
  const frames = (error.stack ?? '').split('\n').filter((line) => /^\s+at /.test(line));
  const remedy = 'This error was not foreseen. If it comes back, report it with this trace.';
  return [`${error.name}: ${messageOf(error)}`, remedy, ...frames].join('\n');
}

/**
 * The text of a FAILED status. It begins `SomeClass: message`, which tools parse. A `ConnectError` explains itself;
 * any other error is a fault in the code, and keeps its stack.
 */
export function traceOf(error: unknown): string {
  if (!(error instanceof Error)) return `Error: ${String(error)}`;
  const lines = [error instanceof ConnectError ? `${error.name}: ${error.message}` : unexpected(error)];
  for (let cause = error.cause, depth = 0; cause instanceof Error && depth < MAX_CAUSES; cause = cause.cause, depth++) {
    const message = messageOf(cause);
    if (!lines.some((line) => line.includes(message))) lines.push(`Caused by: ${cause.name}: ${message}`);
  }
  return lines.join('\n').slice(0, MAX_TRACE_LENGTH);
}
