import { type ConnectRecord, NotReady } from '../../api/index.js';
import { FailedRecord, type StepResult } from '../../runtime/pipeline/batch-steps.js';
import type { RecordPipeline } from '../../runtime/pipeline/record-pipeline.js';
import type { Step } from '../../runtime/pipeline/steps.js';
import { toolError } from '../error-codes.js';

/**
 * Lets code that takes one record at a time, and cannot wait, call transforms that are in Java. A call with no answer yet
 * throws `NotReady`, as a converter does. When the work is repeated, its calls get the answers so far, in their order.
 */
export class JavaTransforms {
  private answers: StepResult[] | null = null;
  private calls = 0;

  /** The pipeline's transforms, each with `apply`. Throws if it has a Java converter, which may write to a registry. */
  stagesOf({ batched, stages }: RecordPipeline): readonly Step[] {
    if (!batched) return stages;
    const converter = batched.steps.find(({ stage }) => stage !== 'TRANSFORMATION');
    if (converter)
      throw toolError.NOT_COMPARABLE(`${converter.alias} is a Java plugin, which makes comparison impossible.`);
    return stages.map((step, index) => {
      const apply = (record: ConnectRecord): ConnectRecord | null =>
        this.answer((signal) => batched.one(record, signal, index, index + 1));
      return step.java ? { ...step, apply } : step;
    });
  }

  /** Gives a function that does the work, and may be called again after it has thrown `NotReady`. */
  repeatable(work: () => void): () => void {
    const answers: StepResult[] = [];
    return () => {
      this.answers = answers;
      this.calls = 0;
      try {
        work();
      } finally {
        this.answers = null;
      }
    };
  }

  private answer(ask: (signal: AbortSignal) => Promise<StepResult>): ConnectRecord | null {
    const answers = this.answers ?? [];
    const answer = answers[this.calls++];
    if (answer === undefined) throw new NotReady(async (signal) => void answers.push(await ask(signal)));
    if (answer instanceof FailedRecord) throw answer.error;
    return answer;
  }
}
