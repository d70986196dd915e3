import type { RowEffect, SinkRecord } from '../../api/index.js';
import type { FetchedRecord } from '../../kafka/index.js';
import { FailedRecord } from '../../runtime/pipeline/batch-steps.js';
import type { RecordPipeline } from '../../runtime/pipeline/record-pipeline.js';
import { fingerprint } from '../../support/value-text.js';

type Outcome<T> = { readonly result: T } | { readonly error: unknown };

export type EffectOutcome = Outcome<RowEffect | null>;

function byRecordKey({ topic, key, value }: SinkRecord): RowEffect | null {
  if (key !== null) return { kind: 'write', table: topic, row: fingerprint(key) };
  return value === null ? null : { kind: 'append', table: topic };
}

/** Reads records as the sink does, and says what each would do at its destination. */
export class EffectReader {
  constructor(
    private readonly pipeline: RecordPipeline,
    private readonly effectOf: ((record: SinkRecord) => RowEffect | null) | undefined,
    private readonly signal: AbortSignal,
  ) {}

  async effectsOf(records: readonly FetchedRecord[]): Promise<EffectOutcome[]> {
    return (await this.read(records)).map((outcome, index) => {
      if ('error' in outcome) return outcome;
      try {
        const origin = records[index] as FetchedRecord;
        return { result: outcome.result && (this.effectOf ?? byRecordKey)({ ...outcome.result, origin }) };
      } catch (error) {
        return { error };
      }
    });
  }

  private async read(records: readonly FetchedRecord[]): Promise<Outcome<SinkRecord | null>[]> {
    const { pipeline, signal } = this;
    const { batched } = pipeline;
    const convert = (record: FetchedRecord): SinkRecord | null =>
      batched ? pipeline.decode(record) : (pipeline.transform(pipeline.decode(record)) as SinkRecord | null);
    const outcomes: Outcome<SinkRecord | null>[] = [];
    for (const record of records) {
      try {
        outcomes.push({ result: convert(record) });
      } catch (error) {
        outcomes.push(await pipeline.convertWhenReady(error, () => convert(record), signal));
      }
    }
    if (!batched) return outcomes;
    const decoded = outcomes.flatMap((outcome, index) =>
      'result' in outcome ? { index, record: outcome.result as SinkRecord } : [],
    );
    let next = 0;
    for await (const results of batched.slices(
      decoded.map(({ record }) => record),
      signal,
    )) {
      for (const result of results) {
        const { index } = decoded[next++] as { index: number };
        outcomes[index] =
          result instanceof FailedRecord ? { error: result.error } : { result: result as SinkRecord | null };
      }
    }
    return outcomes;
  }
}
