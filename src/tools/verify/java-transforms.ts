import { type ConnectRecord, NotReady } from '../../api/index.js';
import { FailedRecord, type StepResult } from '../../runtime/pipeline/batch-steps.js';
import type { RecordPipeline } from '../../runtime/pipeline/record-pipeline.js';
import type { Step } from '../../runtime/pipeline/steps.js';
import { toolError } from '../error-codes.js';

/**
 * Lets code that takes one record at a time, and cannot wait, call transforms that are in Java. A call with no result yet
 * throws `NotReady`, as a converter does. When the work is repeated, its calls get the results so far, in their order.
 */
export class JavaTransforms {
  private results: StepResult[] | null = null;
  private calls = 0;

  /** The pipeline's transforms, each with `apply`. Throws if it has a Java converter, which may write to a registry. */
  stagesOf({ batched, stages }: RecordPipeline): readonly Step[] {
    if (!batched) return stages;
    const converter = batched.steps.find(({ stage }) => stage !== 'TRANSFORMATION');
    if (converter)
      throw toolError.NOT_COMPARABLE(`${converter.alias} is a Java plugin, which makes comparison impossible.`);
    return stages.map((step, index) => {
      const apply = (record: ConnectRecord): ConnectRecord | null =>
        this.resultOf((signal) => batched.one(record, signal, index, index + 1));
      return step.java ? { ...step, apply } : step;
    });
  }

  /** Gives a function that does the work, and may be called again after it has thrown `NotReady`. */
  repeatable(work: () => void): () => void {
    const results: StepResult[] = [];
    return () => {
      this.results = results;
      this.calls = 0;
      try {
        work();
      } finally {
        this.results = null;
      }
    };
  }

  private resultOf(ask: (signal: AbortSignal) => Promise<StepResult>): ConnectRecord | null {
    const results = this.results ?? [];
    const result = results[this.calls++];
    if (result === undefined) throw new NotReady(async (signal) => void results.push(await ask(signal)));
    if (result instanceof FailedRecord) throw result.error;
    return result;
  }
}
