import { ConnectError, messageOf } from '../api/index.js';

/** The trace travels in a status record, which has to fit in a Kafka message. */
const MAX_TRACE_LENGTH = 16_384;
const MAX_CAUSES = 8;

function describeUnexpected(error: Error): string {
  const frames = (error.stack ?? '').split('\n').filter((line) => /^\s+at /.test(line));
  const remedy = 'This error was not foreseen. If it comes back, report it with this trace.';
  return [`${error.name}: ${messageOf(error)}`, remedy, ...frames].join('\n');
}

/** The error itself and then its causes, outermost first. */
export function causesOf(error: unknown): Error[] {
  const chain = new Set<Error>();
  for (let cause = error; cause instanceof Error && !chain.has(cause); cause = cause.cause) chain.add(cause);
  return [...chain];
}

/** An error that a Java plugin threw has its stack there, which is what the plugin's makers will ask for. */
export function javaErrorOf(error: unknown): (Error & { readonly javaTrace: string }) | undefined {
  return causesOf(error).find((cause): cause is Error & { javaTrace: string } => 'javaTrace' in cause);
}

/**
 * A trace begins `SomeClass: message`, which tools parse. A `ConnectError` explains itself; any other error is a fault
 * in the code, and keeps its stack.
 */
export function traceOf(error: unknown): string {
  if (!(error instanceof Error)) return `Error: ${String(error)}`;
  const lines = [error instanceof ConnectError ? `${error.name}: ${error.message}` : describeUnexpected(error)];
  for (const cause of causesOf(error).slice(1, 1 + MAX_CAUSES)) {
    const message = messageOf(cause);
    if (!lines.some((line) => line.includes(message))) lines.push(`Caused by: ${cause.name}: ${message}`);
  }
  const javaTrace = javaErrorOf(error)?.javaTrace;
  if (javaTrace?.startsWith(lines[0] as string)) return javaTrace;
  if (javaTrace) lines.push(`Caused by: ${javaTrace}`);
  return lines.join('\n').slice(0, MAX_TRACE_LENGTH);
}
