import {
  type Config,
  type ConnectError,
  type ConnectRecord,
  type Converter,
  type Header,
  type Logger,
  NotReady,
  type SinkRecord,
  sleep,
  type Transformation,
} from '../../api/index.js';
import type { ConverterChoice, ConverterRole, WorkerEnvironment } from '../../config/effective/environment.js';
import { connectorSettings } from '../../config/settings/connector-settings.js';
import type { JavaAccess } from '../../jvm/host/session.js';
import type { JavaStep, StepFailure } from '../../jvm/plugins/chain.js';
import type { FetchedRecord } from '../../kafka/index.js';
import { Backoff, backoffMs } from '../../support/backoff.js';
import { isRetriable } from '../../support/error-codes.js';
import { BatchSteps, FailedRecord, isAllJava } from './batch-steps.js';
import { broadcastEmptied } from './broadcast.js';
import { JavaSteps, type JavaStepsOptions } from './java-steps.js';
import { type ByRole, type Step, StepBuilder } from './steps.js';
import { TopicEncoders } from './topic-encoders.js';

const FIRST_RETRY_DELAY_MS = 300;

export interface PipelineOptions {
  readonly isSink?: boolean;
  /** Begins the log lines of Java plugins. The default is the connector's name. */
  readonly label?: string;
  /** For a Java task: leaves out the Java steps next to it, which are a source's first and a sink's last. */
  readonly handsOver?: boolean;
}

/** The steps that a Java task runs in its own session, so that records need not cross to get to them. */
export interface HandedOverSteps {
  readonly steps: readonly JavaStep[];
  failureOf(failure: StepFailure): FailedRecord;
  /** For `serveRetries`. */
  awaitRetry(attempt: number, error: ConnectError, signal: AbortSignal): Promise<void>;
}

const javaStepsOf = (steps: readonly Step[]): JavaStep[] => steps.flatMap(({ java }) => java ?? []);

/** Takes the run of Java steps at one end out of `steps`. */
function takeJavaRun(steps: Step[], end: 'first' | 'last'): Step[] {
  if (end === 'last') return steps.splice(steps.findLastIndex((step) => !isAllJava(step)) + 1);
  const length = steps.findIndex((step) => !isAllJava(step));
  return steps.splice(0, length < 0 ? steps.length : length);
}

/**
 * A connector's transforms and converters. A source's records go through `transform` and then `encoders`, and a sink's
 * through `decode` and then `transform`. If a step is in Java, `batched` takes the place of `transform`, and the parts
 * that a Java converter is for pass through `encoders` and `decode` as bytes.
 */
export class RecordPipeline {
  /** The converter that `decode` called last, which is the one at fault if it threw. */
  decodingRole: ConverterRole = 'key';
  /** Hears of an outage that a Java step is waiting out. */
  onJavaOutage: ((error: Error) => void) | undefined;
  /** The transforms. */
  readonly stages: readonly Step[];
  readonly batched: BatchSteps | null = null;
  readonly handedOver: HandedOverSteps;
  private readonly java: JavaSteps | null = null;
  private readonly encodersByTopic = new Map<string, TopicEncoders>();
  private lastRawHeaders: FetchedRecord['headers'] = [];
  private lastHeaders: readonly Header[] = [];

  /** The caller closes it. */
  static async create(
    environment: WorkerEnvironment,
    config: Config,
    log: Logger,
    options: PipelineOptions = {},
  ): Promise<RecordPipeline> {
    const { name, transforms, 'errors.retry.delay.max.ms': maxRetryDelayMs } = connectorSettings.read(config);
    const { isSink = false, label = name, handsOver = false } = options;
    const builder = new StepBuilder(environment, config, log);
    const stages = await Promise.all(transforms.map((alias) => builder.transform(alias)));
    const { choices, converters, steps: conversions } = await builder.converters(isSink);
    const steps = isSink ? [...conversions, ...stages] : [...stages, ...conversions];
    const handedOver = handsOver ? takeJavaRun(steps, isSink ? 'last' : 'first') : [];
    const java = { access: builder.access as JavaAccess, owner: { connector: name, label }, isSink };
    const pipeline = new RecordPipeline({ steps, handedOver, java }, converters, choices, maxRetryDelayMs, log);
    await pipeline.java?.open();
    return pipeline;
  }

  private constructor(
    { steps, handedOver, java }: { steps: Step[]; handedOver: Step[]; java: Omit<JavaStepsOptions, 'awaitRetry'> },
    readonly converters: ByRole<Converter>,
    readonly choices: ByRole<ConverterChoice>,
    private readonly maxRetryDelayMs: number,
    private readonly log: Logger,
  ) {
    const awaitRetry: HandedOverSteps['awaitRetry'] = (attempt, error, signal) => {
      log.warn(`${error.message} Trying again.`);
      this.onJavaOutage?.(error);
      return sleep(backoffMs(attempt, FIRST_RETRY_DELAY_MS, maxRetryDelayMs), signal);
    };
    const failureOf = (failure: StepFailure): FailedRecord => FailedRecord.inJava(handedOver, failure);
    this.stages = steps.filter(({ stage }) => stage === 'TRANSFORMATION');
    this.handedOver = { steps: javaStepsOf(handedOver), failureOf, awaitRetry };
    if (!steps.some((step) => step.java)) return;
    this.java = new JavaSteps(javaStepsOf(steps), { ...java, awaitRetry });
    this.batched = new BatchSteps(steps, this.java, (...args) => this.convertWhenReady(...args));
  }

  close(): void {
    this.java?.close();
  }

  /** Null if a transform drops the record. None of the stages may be in Java. */
  transform(original: ConnectRecord, stages = this.stages): ConnectRecord | null {
    let record: ConnectRecord | null = original;
    for (const stage of stages) {
      record = (stage.apply as Transformation)(record);
      if (record === null) return null;
      if (record.value === null && original.broadcast) throw broadcastEmptied(stage.alias);
    }
    return record;
  }

  encoders(topic: string): TopicEncoders {
    const encoders = this.encodersByTopic.get(topic) ?? new TopicEncoders(this.converters, topic);
    this.encodersByTopic.set(topic, encoders);
    return encoders;
  }

  /** The caller must have checked that all three converters can decode. */
  decode(origin: FetchedRecord): SinkRecord {
    const decoders = this.converters as ByRole<Required<Converter>>;
    const { topic, partition, timestamp, headers } = origin;
    this.decodingRole = 'key';
    const key = decoders.key.decode(topic, origin.key);
    this.decodingRole = 'value';
    const value = decoders.value.decode(topic, origin.value);
    this.decodingRole = 'header';
    if (headers !== this.lastRawHeaders) this.decodeHeaders(decoders.header, origin);
    return {
      topic,
      partition,
      timestamp: timestamp < 0 ? null : timestamp,
      keySchema: key.schema,
      key: key.value,
      valueSchema: value.schema,
      value: value.value,
      headers: this.lastHeaders,
      origin,
    };
  }

  /**
   * Repeats a conversion that threw `firstError`, while a converter only has to fetch something or a plugin reports an
   * outage. An outage is no fault of the record, so it is waited out and never tolerated. Gives the result, or else the
   * error that the record is to blame for. Rejects only when the signal aborts.
   */
  async convertWhenReady<T>(
    firstError: unknown,
    convert: () => T,
    signal: AbortSignal,
    onOutage?: (error: Error) => void,
  ): Promise<{ readonly result: T } | { readonly error: unknown }> {
    const backoff = new Backoff(FIRST_RETRY_DELAY_MS, this.maxRetryDelayMs);
    let error = firstError;
    let pending: NotReady | null = null;
    for (;;) {
      if (error instanceof NotReady) pending = error;
      else if (isRetriable(error)) {
        this.log.warn(`${error.message} Trying again.`);
        onOutage?.(error);
        await backoff.wait(signal);
      } else return { error };
      try {
        await pending?.prepare(signal);
        pending = null;
        return { result: convert() };
      } catch (next) {
        signal.throwIfAborted();
        error = next;
      }
    }
  }

  private decodeHeaders(decoder: Required<Converter>, { topic, headers }: FetchedRecord): void {
    this.lastHeaders = headers.map(({ key, value }) => ({ key, ...decoder.decode(topic, value) }));
    this.lastRawHeaders = headers;
  }
}
