// Each part of Penstock declares its error codes in an `error-codes.ts`, from which docs/troubleshooting.md is generated.
import { API_CODES } from '../api/error-codes.js';
import { ConnectError, DataError, type ErrorPolicy, RetriableError } from '../api/index.js';

export interface ErrorCode {
  readonly code: string;
  readonly policy: ErrorPolicy;
  readonly remedy: string;
}

/** What follows an error, where its policy alone does not tell. The troubleshooting page explains each. */
export type ErrorOutcome =
  'config' | 'contested' | 'held' | 'held-record' | 'problem' | 'request' | 'startup' | 'stopping';

export interface ErrorDescription {
  /** What has gone wrong, for a reader who has only the code. */
  readonly meaning: string;
  readonly remedy: string;
  readonly outcome?: ErrorOutcome;
}

export type CatalogEntry = ErrorCode & ErrorDescription;

type CreateError = (message: string, options?: ErrorOptions & { readonly retryAfterMs?: number }) => ConnectError;

/** For each code, a function that makes an error of the class that its policy calls for. */
export type ErrorCatalog<Code extends string> = Readonly<Record<Code, CreateError>> & {
  /** For the options of a subclass of `ConnectError`. */
  readonly codes: Readonly<Record<Code, CatalogEntry>>;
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

type Descriptions = { readonly [Policy in ErrorPolicy]?: Readonly<Record<string, ErrorDescription>> };
type CodesIn<R extends Descriptions> = { [Policy in keyof R]: keyof R[Policy] & string }[keyof R];

/** Takes each code's description, by policy. */
export function errorCatalog<R extends Descriptions>(descriptions: R): ErrorCatalog<CodesIn<R>> {
  const codes = Object.entries(descriptions).flatMap(([policy, byCode]) =>
    Object.entries(byCode).map(([code, description]) => ({ ...description, code, policy }) as CatalogEntry),
  );
  const creators = Object.fromEntries(codes.map((each) => [each.code, creatorOf(each)]));
  return { ...creators, codes: Object.fromEntries(codes.map((each) => [each.code, each])) } as ErrorCatalog<CodesIn<R>>;
}

/** Failures that any part can have. */
export const commonError = errorCatalog({
  retry: {
    TASK_NOT_READY: {
      meaning: 'The task cannot take the request yet, because it is starting, is paused or is in its initial snapshot.',
      remedy: 'Send the request again once the task is running, and has finished its initial snapshot.',
      outcome: 'request',
    },
  },
  manual: {
    INVALID_SETTING: API_CODES.INVALID_SETTING,
    UNREADABLE_FILE: {
      meaning: 'A file that a config or a command names cannot be read.',
      remedy: "Check the file's path, its permissions and its format.",
      outcome: 'config',
    },
    DAMAGED_OFFSET: {
      meaning: 'A stored offset, or one of its fields, cannot be read.',
      remedy: 'Stop the connector, and store its offset without the field that the message names.',
    },
    LATER_VERSION: {
      meaning: 'An offset or other state was stored by a newer version of Penstock.',
      remedy: 'Upgrade this worker to the version of Penstock that stored the state.',
    },
    INVALID_SNAPSHOT: {
      meaning: 'A requested snapshot names a table or a condition that the source cannot use.',
      remedy: 'Correct the table or the condition that the message names, and ask again.',
      outcome: 'request',
    },
    INTERNAL_ERROR: {
      meaning: 'There is a bug in Penstock or in a plugin.',
      remedy: 'Restart the task. If the error comes back, report it with its trace.',
    },
  },
  'bad-record': {
    INVALID_JSON: {
      meaning: 'Text that should be JSON is not.',
      remedy: 'Correct the JSON at the position that the message gives.',
    },
  },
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
