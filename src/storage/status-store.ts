import { EventEmitter } from 'node:events';
import { type Logger, messageOf } from '../api/index.js';
import { Backoff } from '../support/backoff.js';
import { abortable } from '../support/waiting.js';
import type { LogRecord, RecordLog } from './record-log.js';
import {
  CONNECTOR_INSTANCE,
  formatStatus,
  formatStatusKey,
  type JobStatus,
  parseStatus,
  parseStatusKey,
  type StatusKey,
} from './status-records.js';
import type { TaskId } from './task-id.js';

const FIRST_RETRY_DELAY_MS = 1000;
const MAX_RETRY_DELAY_MS = 5000;

interface StatusEvents {
  topicForgotten: [connector: string];
  /** Some worker has let go of a connector or a task. */
  unassigned: [];
  /** A connector's instance has started, on any worker. */
  connectorStarted: [connector: string];
}

/** The states of connectors and tasks, and the topics that they use. Writes happen in the background. */
export class StatusStore extends EventEmitter<StatusEvents> {
  private readonly statuses = new Map<string, Map<number, JobStatus>>();
  /**
   * The statuses found at start-up. Their generations may be of a group that has since expired, and begun again from 1.
   */
  private foundAtStart = new WeakSet<JobStatus>();
  private readonly readTimes = new WeakMap<JobStatus, number>();
  /** What this worker last said of the work that it holds, by status key. */
  private readonly own = new Map<string, JobStatus>();
  private readonly topicsInUse = new Map<string, Set<string>>();
  /** Only the latest value of a key waits to be sent, which bounds the queue while Kafka is down. */
  private readonly unsent = new Map<string, { readonly value: string | null }>();
  /** Each key is sent on its own, so that a partition that is offline holds up only its own keys. */
  private readonly sending = new Map<string, Promise<void>>();
  private readonly stopped = new AbortController();

  constructor(
    private readonly records: RecordLog,
    private readonly log: Logger,
  ) {
    super();
  }

  /** By connector, then by task number or `CONNECTOR_INSTANCE`. */
  get all(): ReadonlyMap<string, ReadonlyMap<number, JobStatus>> {
    return this.statuses;
  }

  async start(signal: AbortSignal): Promise<void> {
    await this.records.start((record) => this.apply(record), signal);
    await this.records.readToEnd(signal);
    this.foundAtStart = new WeakSet([...this.statuses.values()].flatMap((byTask) => [...byTask.values()]));
  }

  get({ connector, task }: TaskId): JobStatus | undefined {
    return this.statuses.get(connector)?.get(task);
  }

  /** When this worker read the status. A status has no time of its own. */
  readAt(status: JobStatus): number | undefined {
    return this.readTimes.get(status);
  }

  topics(connector: string): string[] {
    return [...(this.topicsInUse.get(connector) ?? [])];
  }

  put(id: TaskId, status: JobStatus): void {
    if (status.state === 'UNASSIGNED') this.own.delete(formatStatusKey(id));
    else this.own.set(formatStatusKey(id), status);
    const known = this.get(id);
    const takenOver =
      known &&
      !this.foundAtStart.has(known) &&
      known.workerId !== status.workerId &&
      known.generation > status.generation;
    // A worker that has lost its work must not report over the new owner.
    if (takenOver && (status.state === 'UNASSIGNED' || status.state === 'FAILED')) return;
    this.send(id, formatStatus(status));
  }

  remove(id: TaskId): void {
    this.own.delete(formatStatusKey(id));
    this.send(id, null);
  }

  addTopic({ connector, task }: TaskId, topic: string): void {
    if (this.topicsInUse.get(connector)?.has(topic)) return;
    const value = { topic: { name: topic, connector, task, discoverTimestamp: Date.now() } };
    this.send({ connector, topic }, JSON.stringify(value));
  }

  forgetTopics(connector: string): void {
    for (const topic of this.topics(connector)) this.send({ connector, topic }, null);
  }

  /** Called when the worker has lost its work, on which it then has nothing more to say. */
  discardUnsent(): void {
    for (const statuses of [this.own, this.unsent]) statuses.clear();
    this.records.discardUnsent?.();
  }

  async flush(signal: AbortSignal): Promise<void> {
    if (this.sending.size > 0) await abortable(Promise.all(this.sending.values()), signal);
  }

  /** Resolves once this worker's writes so far can be read. */
  async refresh(signal: AbortSignal): Promise<void> {
    await this.flush(signal);
    await this.records.readToEnd(signal);
  }

  stop(): Promise<void> {
    this.stopped.abort();
    return this.records.stop();
  }

  private send(key: StatusKey, value: string | null): void {
    const text = formatStatusKey(key);
    this.unsent.set(text, { value });
    const { signal } = this.stopped;
    if (signal.aborted || this.sending.has(text)) return;
    this.sending.set(text, this.sendLatest(text, signal));
  }

  private async sendLatest(key: string, signal: AbortSignal): Promise<void> {
    const backoff = new Backoff(FIRST_RETRY_DELAY_MS, MAX_RETRY_DELAY_MS);
    for (let latest = this.unsent.get(key); latest && !signal.aborted; latest = this.unsent.get(key)) {
      try {
        await this.records.write([{ key, value: latest.value }], signal);
        if (this.unsent.get(key) === latest) this.unsent.delete(key);
      } catch (error) {
        if (!this.unsent.has(key)) continue;
        if (!signal.aborted)
          this.log.warn(`Could not store the status ${key}, and will try again: ${messageOf(error)}`);
        await backoff.wait(signal).catch(() => {});
      }
    }
    this.sending.delete(key);
  }

  private apply({ key: text, value }: LogRecord): void {
    const key = parseStatusKey(text);
    if (!key) return;
    if ('topic' in key) this.applyTopic(key.connector, key.topic, value !== null);
    else if (value !== null) this.applyStatus(key, parseStatus(value));
    else if (key.task === CONNECTOR_INSTANCE) this.statuses.delete(key.connector);
    else this.statuses.get(key.connector)?.delete(key.task);
  }

  private applyStatus(id: TaskId, status: JobStatus | null): void {
    if (!status) return;
    if (status.state === 'UNASSIGNED') this.emit('unassigned');
    const own = this.own.get(formatStatusKey(id));
    // A worker that was cut off delivers its old statuses when it is back. The topic keeps only the last, so this
    // worker writes its own again.
    if (own && own.workerId !== status.workerId && own.generation > status.generation) this.send(id, formatStatus(own));
    const known = this.get(id);
    const isStaleUnassigned =
      status.state === 'UNASSIGNED' &&
      known?.state === 'RUNNING' &&
      known.workerId !== status.workerId &&
      known.generation >= status.generation;
    if (isStaleUnassigned) return;
    this.statuses.set(id.connector, (this.statuses.get(id.connector) ?? new Map()).set(id.task, status));
    this.readTimes.set(status, Date.now());
    if (id.task === CONNECTOR_INSTANCE && status.state === 'RUNNING') this.emit('connectorStarted', id.connector);
  }

  private applyTopic(connector: string, topic: string, inUse: boolean): void {
    if (inUse) this.topicsInUse.set(connector, (this.topicsInUse.get(connector) ?? new Set<string>()).add(topic));
    else if (this.topicsInUse.get(connector)?.delete(topic)) this.emit('topicForgotten', connector);
  }
}
