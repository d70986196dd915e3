import type { Config, ConnectError, ConnectRecord } from '../../api/index.js';
import type { JavaSession } from '../host/session.js';
import { readFailure } from '../wire/failures.js';
import type { WireReader } from '../wire/reader.js';
import { readRecord } from '../wire/records.js';

/** A Java plugin, and the config that it is created with. */
export interface ConfiguredPlugin {
  readonly location: string;
  readonly className: string;
  readonly config: Config;
}

/** One step of a chain, for Java's `Chain.create`. A converter turns its part to or from bytes under `SERIALIZED`. */
export type JavaStep =
  | {
      readonly action: 'transform';
      readonly plugin: ConfiguredPlugin;
      readonly predicate?: ConfiguredPlugin;
      readonly negate?: boolean;
    }
  // A predicate by itself, which drops the records for which it does not hold.
  | { readonly action: 'filter'; readonly plugin: ConfiguredPlugin }
  | {
      readonly action: 'serialize' | 'deserialize';
      readonly plugin: ConfiguredPlugin;
      readonly role: 'key' | 'value' | 'header';
    };

/** A record's own failure in a chain. `step` is the index of the step at fault, or -1 if the record could not cross. */
export class StepFailure {
  constructor(
    readonly step: number,
    readonly error: unknown,
  ) {}
}

/** Null if the record was dropped. */
export type Outcome = ConnectRecord | null | StepFailure;

const KEPT = 0;
const DROPPED = 1;

/** Reads what Java's `Chain.applyAndWrite` or `StepFailure.write` wrote. */
export function readOutcome(reader: WireReader): Outcome {
  const kind = reader.int8();
  if (kind === KEPT) return readRecord(reader);
  return kind === DROPPED ? null : new StepFailure(reader.int32(), readFailure(reader));
}

/** Every session with a chain needs this. After a retriable error, Java repeats the step once `wait` has resolved. */
export function serveRetries(
  session: JavaSession,
  wait: (attempt: number, error: ConnectError) => Promise<void>,
): void {
  session.serve('chain.awaitRetry', (reader) => wait(reader.int32(), readFailure(reader)));
}
