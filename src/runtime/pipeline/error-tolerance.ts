import type { Logger, TaskReport } from '../../api/index.js';
import type { ConnectorSettings } from '../../config/settings/connector-settings.js';
import { runtimeError } from '../error-codes.js';

/** Applies `errors.tolerance` and `errors.log.*` to the records that fail. */
export class ErrorTolerance {
  skipped = 0;
  skips: TaskReport['skips'] = null;
  readonly tolerates: boolean;

  constructor(
    private readonly settings: ConnectorSettings,
    private readonly log: Logger,
  ) {
    this.tolerates = settings['errors.tolerance'] === 'all';
  }

  /** Returns if the record is to be skipped, and otherwise throws. */
  apply(description: string, content: () => string, cause: unknown): void {
    if (this.settings['errors.log.enable']) {
      this.log.error(
        this.settings['errors.log.include.messages'] ? `${description} The record: ${content()}` : description,
      );
    }
    if (!this.tolerates)
      throw runtimeError.RECORD_FAILED(`${description}\nThe stored offset stays before this record.`, { cause });
    this.skips = { since: this.skips?.since ?? new Date().toISOString(), latest: description };
    // Warning at each power of ten keeps the loss visible without flooding the log.
    if (Number.isInteger(Math.log10(++this.skipped))) {
      this.log.warn(`errors.tolerance=all has skipped ${this.skipped} record(s). The latest: ${description}`);
    }
  }
}
