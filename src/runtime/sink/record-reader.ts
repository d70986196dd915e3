import type { SinkRecord } from '../../api/index.js';
import { CONVERTER_ROLES } from '../../config/effective/environment.js';
import type { FetchedRecord } from '../../kafka/index.js';
import { runtimeError } from '../error-codes.js';
import { type BatchSteps, FailedRecord } from '../pipeline/batch-steps.js';
import type { RecordPipeline } from '../pipeline/record-pipeline.js';
import { stageOf, TransformError } from '../pipeline/steps.js';
import type { WaitState } from '../task/activity.js';
import type { RecordFailure, SinkErrorHandler } from './sink-errors.js';

/** Takes fetched records through the pipeline, and applies `errors.*` to those that fail in it. */
export class RecordReader {
  /** Set while a converter waits out an outage, as of a schema registry. */
  wait: WaitState | null = null;

  constructor(
    private readonly pipeline: RecordPipeline,
    private readonly errors: SinkErrorHandler,
  ) {
    pipeline.onJavaOutage = ({ message }) => {
      this.wait = { what: `a Java plugin, after: ${message}`, since: this.wait?.since ?? Date.now() };
    };
    for (const role of CONVERTER_ROLES) {
      if (pipeline.converters[role].decode) continue;
      const { className, key } = pipeline.choices[role];
      throw runtimeError.CONVERTER_CANNOT_READ(`${className} cannot read records. Choose another ${key}.`);
    }
  }

  /** Leaves out records that a transform drops, whose failure is tolerated, or that fail as they did when last read. */
  async read(
    fetched: readonly FetchedRecord[],
    signal: AbortSignal,
    wasRead: (record: FetchedRecord) => boolean,
  ): Promise<SinkRecord[]> {
    const records: SinkRecord[] = [];
    for (const origin of fetched) {
      let record: SinkRecord | null;
      try {
        record = this.convert(origin);
      } catch (error) {
        record = await this.recover(origin, error, wasRead(origin), signal);
      }
      if (record) records.push(record);
    }
    const { batched } = this.pipeline;
    return batched ? this.throughSteps(batched, records, signal, wasRead) : records;
  }

  private async throughSteps(
    batched: BatchSteps,
    decoded: readonly SinkRecord[],
    signal: AbortSignal,
    wasRead: (record: FetchedRecord) => boolean,
  ): Promise<SinkRecord[]> {
    const records: SinkRecord[] = [];
    let next = 0;
    try {
      for await (const results of batched.slices(decoded, signal)) {
        for (const result of results) {
          const record = decoded[next++]?.origin as FetchedRecord;
          if (!(result instanceof FailedRecord)) {
            if (result) records.push(result as SinkRecord);
          } else if (!wasRead(record)) await this.errors.handle({ record, ...result }, signal);
        }
      }
      return records;
    } finally {
      this.wait = null;
    }
  }

  private convert(origin: FetchedRecord): SinkRecord | null {
    const decoded = this.pipeline.decode(origin);
    if (this.pipeline.batched) return decoded;
    const record = this.pipeline.transform(decoded) as SinkRecord | null;
    // A transform that builds a new record may leave the origin out.
    return record === null || record.origin === origin ? record : { ...record, origin };
  }

  private async recover(
    record: FetchedRecord,
    firstError: unknown,
    wasRead: boolean,
    signal: AbortSignal,
  ): Promise<SinkRecord | null> {
    const { pipeline } = this;
    const since = Date.now();
    const onOutage = ({ message }: Error): void => {
      this.wait = { what: `its ${pipeline.decodingRole} converter, after: ${message}`, since };
    };
    const outcome = await pipeline
      .convertWhenReady(firstError, () => this.convert(record), signal, onOutage)
      .finally(() => {
        this.wait = null;
      });
    if ('result' in outcome) return outcome.result;
    const { error } = outcome;
    if (!wasRead) await this.errors.handle({ record, error, ...this.failedStage(error) }, signal);
    return null;
  }

  private failedStage(error: unknown): Pick<RecordFailure, 'stage' | 'className'> {
    if (error instanceof TransformError) return { stage: 'TRANSFORMATION', className: error.className };
    const { decodingRole: role, choices } = this.pipeline;
    return { stage: stageOf(role), className: choices[role].className };
  }
}
