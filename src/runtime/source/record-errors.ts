import { inspect } from 'node:util';
import { type ConnectRecord, type Logger, messageOf, Struct, type Value } from '../../api/index.js';
import type { ConnectorSettings } from '../../config/settings/connector-settings.js';
import { ErrorTolerance } from '../pipeline/error-tolerance.js';

function readable(value: Value): unknown {
  if (!(value instanceof Struct)) return value;
  return Object.fromEntries(value.schema.fields.map(({ name }, index) => [name, readable(value.at(index))]));
}

function contentOf({ key, value }: ConnectRecord): string {
  try {
    return inspect({ key: readable(key), value: readable(value) }, { depth: 6, breakLength: Number.POSITIVE_INFINITY });
  } catch (error) {
    return `unreadable (${messageOf(error)})`;
  }
}

/** Applies `errors.*` to a record that cannot be transformed, converted or sent. */
export class RecordErrors {
  private readonly policy: ErrorTolerance;

  constructor(settings: ConnectorSettings, log: Logger) {
    this.policy = new ErrorTolerance(settings, log);
  }

  get skipped(): number {
    return this.policy.skipped;
  }

  /** Returns if the record is to be skipped, and otherwise throws. */
  handle(record: ConnectRecord, error: unknown): void {
    const problem = `A record for the topic ${record.topic} cannot be sent: ${messageOf(error)}`;
    const description = record.broadcast ? `${problem}\n${record.broadcast.remedy}` : problem;
    this.policy.apply(description, () => contentOf(record), error);
  }
}
