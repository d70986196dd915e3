import { inspect } from 'node:util';
import { ConnectError, type ConnectRecord, type Logger, messageOf, Struct, type Value } from '../../api/index.js';
import type { ConnectorSettings } from '../config/connector-settings.js';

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
  private skipped = 0;

  constructor(
    private readonly settings: ConnectorSettings,
    private readonly log: Logger,
  ) {}

  /** Returns if the record is to be skipped, and otherwise throws. */
  handle(record: ConnectRecord, error: unknown): void {
    const description = `A record for the topic ${record.topic} cannot be sent: ${messageOf(error)}`;
    if (this.settings['errors.log.enable']) {
      const content = this.settings['errors.log.include.messages'] ? ` The record: ${contentOf(record)}` : '';
      this.log.error(description + content);
    }
    if (this.settings['errors.tolerance'] === 'none') {
      throw new ConnectError(`${description}\nThe stored offset stays before this record.`, { cause: error });
    }
    // Loss is never silent, but a flood of it must not drown the log.
    if (Number.isInteger(Math.log10(++this.skipped))) {
      this.log.warn(`errors.tolerance=all has skipped ${this.skipped} record(s). The latest: ${description}`);
    }
  }
}
