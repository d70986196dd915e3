// Each part of Penstock declares its error codes in an `error-codes.ts`, from which docs/errors.md is generated.
import { API_CODES } from '../api/error-codes.js';
import { ConnectError, DataError, type ErrorPolicy, RetriableError } from '../api/index.js';

export interface ErrorCode {
  readonly code: string;
  readonly policy: ErrorPolicy;
  readonly remedy: string;
}

type CreateError = (message: string, options?: ErrorOptions & { readonly retryAfterMs?: number }) => ConnectError;

/** For each code, a function that makes an error of the class that its policy calls for. */
export type ErrorCatalog<Code extends string> = Readonly<Record<Code, CreateError>> & {
  /** For the options of a subclass of `ConnectError`. */
  readonly codes: Readonly<Record<Code, ErrorCode>>;
};

const CLASSES = { retry: RetriableError, manual: ConnectError, 'bad-record': DataError };

function creatorOf(code: ErrorCode): CreateError {
  const create: CreateError = (message, options) => {
    const error = new CLASSES[code.policy](message, { ...options, ...code });
    Error.captureStackTrace(error, create);
    return error;
  };
  return create;
}

type Remedies = { readonly [Policy in ErrorPolicy]?: Readonly<Record<string, string>> };
type CodesIn<R extends Remedies> = { [Policy in keyof R]: keyof R[Policy] & string }[keyof R];

/** Takes each code's remedy, by policy. */
export function errorCatalog<R extends Remedies>(remedies: R): ErrorCatalog<CodesIn<R>> {
  const codes = Object.entries(remedies).flatMap(([policy, byCode]) =>
    Object.entries(byCode).map(([code, remedy]) => ({ code, policy, remedy }) as ErrorCode),
  );
  const creators = Object.fromEntries(codes.map((each) => [each.code, creatorOf(each)]));
  return { ...creators, codes: Object.fromEntries(codes.map((each) => [each.code, each])) } as ErrorCatalog<CodesIn<R>>;
}

/** Failures that any part can have. */
export const commonError = errorCatalog({
  retry: { TASK_NOT_READY: 'Send the request again once the task is running, and has sent its first snapshot.' },
  manual: {
    INVALID_SETTING: API_CODES.INVALID_SETTING.remedy,
    UNREADABLE_FILE: "Check the file's path, its permissions and its format.",
    DAMAGED_OFFSET: 'Stop the connector, and store its offset without the member that the message names.',
    LATER_VERSION: 'Upgrade this worker to the version of Penstock that stored the state.',
    INVALID_SNAPSHOT: 'Correct the table or the condition that the message names, and ask again.',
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
