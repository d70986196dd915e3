// What the runtime gives a Java task beyond the plugin contract, so that the Java steps next to it run beside it.
import type { ConnectError, SinkRecord, SinkTaskContext, SourceTaskContext } from '../../api/index.js';
import type { JavaStep, StepFailure } from '../plugins/chain.js';

/** A task or a connector's instance whose code is in the Java host, and so cannot be ended with the worker's thread. */
export interface RunsInHost {
  /** Interrupts its code, and has the host ended if that does not help. */
  cutOff(): void;
}

export interface TaskServices {
  /** The steps that the worker's pipeline leaves to the task. */
  readonly steps: readonly JavaStep[];
  /** Waits before a step is tried again after an outage. */
  awaitRetry(attempt: number, error: ConnectError): Promise<void>;
}

export interface SourceServices extends TaskServices {
  /** Whether transactions end where the task says. */
  readonly definesTransactions: boolean;
  /** How long a task that is asked to stop has to send its last records. */
  readonly drainTimeoutMs: number;
  /** Applies `errors.*`, and throws unless the record is skipped. */
  skip(failure: StepFailure, topic: string, content: string): void;
  /** Counts records that were polled and that the worker never sees. */
  onLeftOut(count: number): void;
}

export interface SinkServices extends TaskServices {
  /** Whether there is a dead-letter topic or an error log. */
  readonly reportsErrors: boolean;
  /** Applies `errors.*`, and rejects unless the record is skipped. */
  skip(failure: StepFailure, record: SinkRecord): Promise<void>;
}

export interface JavaSourceContext extends SourceTaskContext {
  readonly java: SourceServices;
}

export interface JavaSinkContext extends SinkTaskContext {
  readonly java: SinkServices;
}
