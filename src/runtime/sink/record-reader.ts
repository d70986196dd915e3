import type { SinkRecord } from '../../api/index.js';
import { CONVERTER_ROLES, type ConverterRole } from '../../config/effective/environment.js';
import type { FetchedRecord } from '../../kafka/index.js';
import { runtimeError } from '../error-codes.js';
import { type RecordPipeline, TransformError } from '../pipeline/record-pipeline.js';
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
    return records;
  }

  private convert(origin: FetchedRecord): SinkRecord | null {
    const record = this.pipeline.transform(this.pipeline.decode(origin)) as SinkRecord | null;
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
    return { stage: `${role.toUpperCase() as Uppercase<ConverterRole>}_CONVERTER`, className: choices[role].className };
  }
}
