import { inspect } from 'node:util';
import { messageOf } from '../../api/index.js';
import type { ErrorTolerance } from '../pipeline/error-tolerance.js';
import type { DeadLetters, RecordFailure } from './dead-letters.js';

/** Applies `errors.*` to a record that cannot be converted, transformed or written. */
export class SinkErrors {
  constructor(
    private readonly policy: ErrorTolerance,
    private readonly deadLetters: DeadLetters | null,
  ) {}

  /** Resolves if the record is to be skipped. As on the JVM, it is a dead letter even if the task then fails. */
  async handle(failure: RecordFailure, signal: AbortSignal): Promise<void> {
    const { record, error } = failure;
    const { topic, partition, offset, key, value } = record;
    await this.deadLetters?.send(failure, signal);
    if (!this.policy.tolerates) await this.flush(signal);
    const description = `The record at offset ${offset} of ${topic}-${partition} failed in ${failure.stage}: ${messageOf(error)}`;
    this.policy.apply(description, () => inspect({ key: key?.toString(), value: value?.toString() }), error);
  }

  async flush(signal: AbortSignal): Promise<void> {
    await this.deadLetters?.flush(signal);
  }
}
