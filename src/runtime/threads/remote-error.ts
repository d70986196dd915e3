// Structured cloning keeps little more than an error's message, so an error crosses threads as data and is rebuilt.
import {
  ConfigError,
  type ConfigProblem,
  ConnectError,
  ContestedError,
  DataError,
  type ErrorPolicy,
  messageOf,
  RetriableError,
} from '../../api/index.js';
import { KafkaError } from '../../kafka/index.js';
import { commonError, type ErrorCode } from '../../support/error-codes.js';
import { causesOf, traceOf } from '../../support/trace.js';

/** Subclasses come before `ConnectError`, since an error crosses as the first of these that it is an instance of. */
const CLASSES = { ConfigError, ContestedError, RetriableError, DataError, ConnectError };

/** These codes say only that something failed. An error with such a code wraps its cause, whose code says more. */
const WRAPPER_CODES = ['PLUGIN_FAILED', 'PLUGIN_RETRYING', 'BAD_RECORD', 'RECORD_FAILED', 'TRANSFORM_FAILED'];

/** An error as it crosses threads, with secrets taken out of its texts. */
export interface SerializedFailure {
  readonly className: keyof typeof CLASSES;
  readonly name: string;
  readonly message: string;
  readonly code: string;
  readonly remedy: string;
  readonly policy: ErrorPolicy;
  readonly retryAfterMs?: number;
  readonly problems?: readonly ConfigProblem[];
  /** A FAILED status begins with `trace`, and ends with `codeLine`. */
  readonly trace: string;
  readonly codeLine: string;
  /** Whether the task was fenced, or found that another process holds what it reads. */
  readonly contested: boolean;
  /** Whether the task's code has ended a thread, or may have. */
  readonly endedThread?: boolean;
}

export type CallResult<T> =
  { readonly value: T; readonly failure?: undefined } | { readonly failure: SerializedFailure };

const failuresOfRebuilt = new WeakMap<object, SerializedFailure>();

/** Whether the other thread answered with this error, rather than ending or taking too long. */
export const isRemoteError = (error: unknown): error is ConnectError => failuresOfRebuilt.has(error as object);

/** Any error that is not a `ConnectError` is a fault in the code. */
const codeOf = (error: unknown): ErrorCode =>
  error instanceof ConnectError ? error : commonError.codes.INTERNAL_ERROR;

function codeLineOf(error: unknown): string {
  const coded = error instanceof ConnectError ? causesOf(error).filter((one) => one instanceof ConnectError) : [];
  const { code, remedy } = codeOf(coded.find((one) => !WRAPPER_CODES.includes(one.code)) ?? coded.at(-1));
  return `Code: ${code}. ${remedy}`;
}

const isContested = (error: Error): boolean =>
  error instanceof ContestedError ||
  (error instanceof KafkaError && error.fenced) ||
  failuresOfRebuilt.get(error)?.contested === true;

export function failureOf(error: unknown, redact = (text: string): string => text): SerializedFailure {
  const known = failuresOfRebuilt.get(error as object);
  if (known) return known;
  const { code, remedy, policy } = codeOf(error);
  const classNames = Object.keys(CLASSES) as SerializedFailure['className'][];
  return {
    className: classNames.find((name) => error instanceof CLASSES[name]) ?? 'ConnectError',
    name: error instanceof Error ? error.name : 'Error',
    message: redact(messageOf(error)),
    code,
    remedy: redact(remedy),
    policy,
    ...(error instanceof RetriableError && { retryAfterMs: error.retryAfterMs }),
    ...(error instanceof ConfigError && {
      problems: error.problems.map(({ key, message }) => ({ key, message: redact(message) })),
    }),
    trace: redact(traceOf(error)),
    codeLine: redact(codeLineOf(error)),
    contested: causesOf(error).some(isContested),
  };
}

function rebuild(failure: SerializedFailure): ConnectError {
  const { className, name, message, code, remedy, policy, problems = [] } = failure;
  const error = className === 'ConfigError' ? new ConfigError(problems) : new CLASSES[className](message, failure);
  // The original may have been of a subclass with a name, a code and a policy of its own.
  Object.defineProperty(Object.assign(error, { name, message, code, remedy }), 'policy', { value: policy });
  failuresOfRebuilt.set(error, failure);
  return error;
}

export async function resultOf<T>(work: () => Promise<T>, redact?: (text: string) => string): Promise<CallResult<T>> {
  try {
    return { value: await work() };
  } catch (error) {
    return { failure: failureOf(error, redact) };
  }
}

export function unwrap<T>(result: CallResult<T>): T {
  if (result.failure) throw rebuild(result.failure);
  return result.value;
}
