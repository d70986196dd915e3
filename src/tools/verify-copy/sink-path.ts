import { type ConnectRecord, DataError, type LiveCopy, type Placement, type SinkRecord } from '../../api/index.js';
import type { RecordPipeline } from '../../runtime/pipeline/record-pipeline.js';
import type { Step } from '../../runtime/pipeline/steps.js';
import { alteredFields, traceStages } from '../verify/alterations.js';
import { readValue } from '../verify/change.js';
import type { RoundTrip } from '../verify/round-trip.js';

/** Takes a source's record through both connectors' transforms and converters to its place in the copy, without Kafka. */
export class SinkPath {
  constructor(
    private readonly trip: RoundTrip,
    private readonly sink: RecordPipeline,
    private readonly sinkStages: readonly Step[],
    readonly copy: LiveCopy,
  ) {}

  get hasTransforms(): boolean {
    return this.trip.stages.length + this.sinkStages.length > 0;
  }

  /** Null if the record is dropped on the way. `onAltered` hears who changes which field. */
  async place(
    original: ConnectRecord,
    onAltered = (_field: string, _culprit: string): void => {},
  ): Promise<Placement | null> {
    let arrived: SinkRecord | null = null;
    await this.trip.forEach([original], () => {
      const sent = traceStages(original, this.trip.stages, onAltered);
      if (!sent) return;
      const read = this.convert(sent);
      for (const field of alteredFields(readValue(sent.value).row, readValue(read.value).row)) {
        onAltered(field, "The source's or the sink's value converter");
      }
      const transformed = traceStages(read, this.sinkStages, onAltered);
      arrived = transformed && { ...transformed, origin: read.origin };
    });
    return arrived && this.copy.locate(arrived);
  }

  /** Undefined if something on the way refuses the record. */
  placeIfTaken(record: ConnectRecord): Promise<Placement | null | undefined> {
    return this.place(record).catch((error: unknown) => {
      if (error instanceof DataError) return undefined;
      throw error;
    });
  }

  private convert({ topic, timestamp, keySchema, key, valueSchema, value, headers }: ConnectRecord): SinkRecord {
    const encoders = this.trip.pipeline.encoders(topic);
    const owned = (borrowed: Uint8Array | null): Buffer | null => borrowed && Buffer.from(borrowed);
    return this.sink.decode({
      topic,
      partition: 0,
      offset: 0n,
      timestamp: timestamp ?? 0,
      key: owned(encoders.key.encode(keySchema, key)),
      value: owned(encoders.value.encode(valueSchema, value)),
      headers: headers.map((header) => ({
        key: header.key,
        value: owned(encoders.header.encode(header.schema, header.value)),
      })),
    });
  }
}
