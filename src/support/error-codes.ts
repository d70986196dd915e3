// Each part of Penstock declares its error codes in an `error-codes.ts`, from which docs/errors.md is generated.
import { API_CODES } from '../api/error-codes.js';
import { ConnectError, DataError, type ErrorPolicy, RetriableError } from '../api/index.js';

export interface ErrorCode {
  readonly code: string;
  readonly policy: ErrorPolicy;
  readonly remedy: string;
}

export interface ErrorCatalog<Code extends string> {
  /** Makes an error of the class that the code's policy calls for. */
  (code: Code, message: string, options?: ErrorOptions & { readonly retryAfterMs?: number }): ConnectError;
  /** For the options of a subclass of `ConnectError`. */
  readonly codes: Readonly<Record<Code, ErrorCode>>;
}

const CLASSES = { retry: RetriableError, manual: ConnectError, 'bad-record': DataError };

/** Takes each code's remedy, by policy. */
export function errorCatalog<
  Retry extends string = never,
  Manual extends string = never,
  Bad extends string = never,
>(remedies: {
  readonly retry?: Record<Retry, string>;
  readonly manual?: Record<Manual, string>;
  readonly 'bad-record'?: Record<Bad, string>;
}): ErrorCatalog<Retry | Manual | Bad> {
  type Code = Retry | Manual | Bad;
  const entries = Object.entries(remedies).flatMap(([policy, byCode]) =>
    Object.entries(byCode).map(([code, remedy]) => [code, { code, policy, remedy }]),
  );
  const codes: Record<Code, ErrorCode> = Object.fromEntries(entries);
  const create = (code: Code, message: string, options?: ErrorOptions): ConnectError => {
    const error = new CLASSES[codes[code].policy](message, { ...options, ...codes[code] });
    Error.captureStackTrace(error, create);
    return error;
  };
  return Object.assign(create, { codes });
}

/** Failures that any part can have. */
export const commonError = errorCatalog({
  manual: {
    INVALID_SETTING: API_CODES.INVALID_SETTING.remedy,
    UNREADABLE_FILE: "Check the file's path, its permissions and its format.",
    DAMAGED_OFFSET: 'Stop the connector, and store its offset without the member that the message names.',
    LATER_VERSION: 'Upgrade this worker to the version of Penstock that stored the state.',
    INTERNAL_ERROR: 'Restart the task. If the error comes back, report it with its trace.',
  },
  'bad-record': { INVALID_JSON: 'Correct the JSON at the position that the message gives.' },
});

/** Any error that is not a `ConnectError` is a fault in the code, which a person must look at. */
export function policyOf(error: unknown): ErrorPolicy {
  return error instanceof ConnectError ? error.policy : 'manual';
}

export const isRetriable = (error: unknown): error is ConnectError => policyOf(error) === 'retry';

/** The same kind of failure under another message, as when context is added or a secret is taken out. */
export function withMessage(
  { policy, code, remedy }: ConnectError,
  message: string,
  options?: ErrorOptions,
): ConnectError {
  return new CLASSES[policy](message, { ...options, code, remedy });
}
