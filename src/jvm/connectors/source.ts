import {
  type Config,
  type ConnectRecord,
  messageOf,
  type RecordMetadata,
  type Report,
  type SourceBatch,
  type SourceConnector,
  type SourceTask,
  sleep,
} from '../../api/index.js';
import { isRetriable } from '../../support/error-codes.js';
import { Condition } from '../../support/waiting.js';
import type { JavaAccess, WriteBody } from '../host/session.js';
import { readOutcome, StepFailure, serveRetries } from '../plugins/chain.js';
import type { WireReader } from '../wire/reader.js';
import type { WireWriter } from '../wire/writer.js';
import { ask, javaConnector } from './connector.js';
import { readOffsets, serveStoredOffsets } from './offsets.js';
import { callOn, type JavaClass, PluginSession } from './plugin-session.js';
import type { JavaSourceContext, RunsInHost, SourceServices } from './task-services.js';

/** SourceBatches.java and Transactions.java have the same numbers. */
const END = -1;
const Ending = { COMMIT: 1, ABORT: 2 } as const;

/** A task that is slow to take its acknowledgements is not polled, or they would pile up without bound. */
const MAX_UNTAKEN_CALLS = 8;
/** Dropped records take no room in the producer, yet wait in Java for the acknowledgement of those before them. */
const MAX_KEPT_RECORDS = 250_000;
/** The rest of a stop's time is for Kafka to take the last records. */
const POLL_SHARE_OF_DRAIN = 0.4;
const MAX_POLL_WAIT_MS = 2000;
const RETRY_DELAY_MS = 250;
/** A task that has not thrown again for this long has recovered, even if it has no records. */
const RECOVERED_AFTER_MS = 60_000;
/** A poll that takes this long is waiting for records, or for a commit. Java ends a series of empty polls sooner. */
const BLOCKED_POLL_MS = 1000;

/** Which of Connect's optional methods the task has. */
interface TaskMethods {
  readonly hasCommitRecord: boolean;
  readonly hasCommit: boolean;
}

function writeMetadata(out: WireWriter, all: readonly (RecordMetadata | null)[]): void {
  let topic: string | undefined;
  for (const metadata of all) {
    out.bool(metadata !== null);
    if (metadata === null) continue;
    out.bool(metadata.topic !== topic);
    if (metadata.topic !== topic) out.string(metadata.topic);
    topic = metadata.topic;
    out.int32(metadata.partition).int64(metadata.offset).int64(metadata.timestamp);
    out.int32(metadata.keySize).int32(metadata.valueSize);
  }
}

/**
 * Java polls and writes the next batch while the worker sends the last. A task that has `commit` but no `commitRecord` can
 * only take a commit to cover all that it has returned. So it is not polled ahead, and its commits wait until that is true.
 */
class JavaSourceTask implements SourceTask, RunsInHost {
  readonly wantsEmptyCommits = true;
  readonly acknowledged: SourceTask['acknowledged'];
  /** The poll that Java is working on, or has finished ahead of time. */
  private ahead: Promise<WireReader> | null = null;
  /** Aborts when a stopping task's poll has blocked for too long. */
  private readonly patience = new AbortController();
  private patienceTimer: NodeJS.Timeout | undefined;
  private readonly untaken = new Set<Promise<unknown>>();
  /** How many records Java keeps for each batch that is not acknowledged. A batch that Java did not write has no entry. */
  private readonly kept = new WeakMap<SourceBatch['records'], number>();
  private keptRecords = 0;
  private readonly changed = new Condition();
  /** The commit that Java has been asked for and has not finished, if no acknowledgement has followed it. */
  private lastCommit: Promise<unknown> | null = null;
  private readonly commitsAllPolled: boolean;
  private isCommitDue = false;
  /** Whether Java has polled records that are in no batch yet. */
  private isMidPoll = false;
  /** Whether a transaction that the task defines has records, and has yet to end. */
  private isMidTransaction = false;
  private isPollBlocked = false;
  private lastRetry: { readonly message: string; readonly at: number } | null = null;

  constructor(
    private readonly java: PluginSession,
    private readonly context: JavaSourceContext,
    private readonly services: SourceServices,
    private readonly methods: TaskMethods,
  ) {
    this.commitsAllPolled = methods.hasCommit && !methods.hasCommitRecord;
    if (methods.hasCommitRecord || methods.hasCommit)
      this.acknowledged = (records, metadata) => this.acknowledge(records, metadata);
    if (context.signal.aborted) this.stopPolling();
    context.signal.addEventListener('abort', () => this.stopPolling());
  }

  async poll(): Promise<SourceBatch> {
    const { signal } = this.patience;
    await this.changed.until(() => this.hasRoom(), signal);
    if (this.commitsAllPolled && !this.isMidPoll) {
      if (this.isCommitDue && !this.isMidTransaction) return { records: [], offsets: [], storeNow: true };
      await this.changed.until(() => this.untaken.size === 0, signal);
    }
    let reply: WireReader;
    try {
      reply = await (this.ahead ?? this.pollNow());
    } catch (error) {
      this.ahead = null;
      if (!isRetriable(error)) throw error;
      return this.afterRetriable(error);
    }
    this.ahead = null;
    const readsAhead = this.patienceTimer === undefined && !this.commitsAllPolled;
    if (readsAhead) void this.pollAhead();
    // This stays set if a record fails the task.
    this.isMidPoll = true;
    const batch = this.readBatch(reply);
    this.isMidPoll = batch.hasMore;
    if (!readsAhead && batch.hasMore) void this.pollAhead();
    if (batch.records.length > 0) this.lastRetry = null;
    return batch;
  }

  hasReadAhead(): boolean {
    return this.ahead !== null;
  }

  committed(): void {
    this.isCommitDue = true;
    this.commitIfSafe();
  }

  report(): Report {
    const { lastRetry } = this;
    const isRetrying = lastRetry !== null && Date.now() - lastRetry.at < RECOVERED_AFTER_MS;
    return { ...this.java.report(), ...(isRetrying && { retryingAfter: lastRetry.message }) };
  }

  async stop(): Promise<void> {
    this.stopPolling();
    await Promise.allSettled([this.ahead, ...this.untaken]);
    clearTimeout(this.patienceTimer);
    await this.java.stop(this.patience.signal.aborted ? 'stopDuringPoll' : 'stop');
  }

  cutOff(): void {
    this.java.session.close();
  }

  /** Not waited for, since a task may guard `commit` with a lock that its next poll holds until there are records. */
  private commitIfSafe(): void {
    const hasUnsent = this.keptRecords > 0 || this.isMidPoll || (this.ahead !== null && !this.isPollBlocked);
    if (!this.isCommitDue || (this.commitsAllPolled && hasUnsent)) return;
    this.isCommitDue = false;
    if (this.lastCommit) return;
    const commit = this.tell('commit').finally(() => {
      if (this.lastCommit === commit) this.lastCommit = null;
    });
    this.lastCommit = commit;
  }

  private pollNow(): Promise<WireReader> {
    const timer = setTimeout(() => {
      this.isPollBlocked = true;
      this.commitIfSafe();
    }, BLOCKED_POLL_MS);
    return this.pollAhead().finally(() => {
      clearTimeout(timer);
      this.isPollBlocked = false;
    });
  }

  private pollAhead(): Promise<WireReader> {
    this.ahead = this.java.session.call('poll', undefined, this.patience.signal);
    this.ahead.catch(() => {});
    return this.ahead;
  }

  /** A poll that is under way may still bring records, and is interrupted only if it takes long. */
  private stopPolling(): void {
    if (this.patienceTimer) return;
    this.java.session.notice('stopPolling');
    const giveUp = (): void => {
      if (this.ahead) this.patience.abort(this.context.signal.reason);
    };
    this.patienceTimer = setTimeout(
      giveUp,
      Math.min(this.services.drainTimeoutMs * POLL_SHARE_OF_DRAIN, MAX_POLL_WAIT_MS),
    );
  }

  /** As in Connect, the same task is polled again. Debezium's, for one, restarts itself then. */
  private async afterRetriable(error: unknown): Promise<SourceBatch> {
    const message = messageOf(error);
    if (message !== this.lastRetry?.message) this.context.log.warn(`${message} The task is polled again.`);
    this.lastRetry = { message, at: Date.now() };
    await sleep(RETRY_DELAY_MS, this.context.signal);
    return { records: [], offsets: [] };
  }

  private readBatch(reader: WireReader): SourceBatch & { readonly hasMore: boolean } {
    const records: ConnectRecord[] = [];
    let count = 0;
    for (; reader.view.getInt8(reader.position) !== END; count++) {
      const outcome = readOutcome(reader);
      if (outcome instanceof StepFailure) this.services.skip(outcome, reader.string(), reader.string());
      else if (outcome !== null) records.push(outcome);
    }
    this.services.onLeftOut(count - records.length);
    if (this.acknowledged) {
      this.kept.set(records, count);
      this.keptRecords += count;
    }
    reader.position++;
    const [ending, hasMore] = [reader.int8(), reader.bool()];
    const [endsTransaction, abortsTransaction] = [ending === Ending.COMMIT, ending === Ending.ABORT];
    const isOpen = this.isMidTransaction || count > 0;
    this.isMidTransaction = this.services.definesTransactions && isOpen && !endsTransaction && !abortsTransaction;
    const isPartial = hasMore && !endsTransaction && !abortsTransaction;
    return { records, offsets: readOffsets(reader), endsTransaction, abortsTransaction, isPartial, hasMore };
  }

  private acknowledge(records: SourceBatch['records'], metadata: readonly (RecordMetadata | null)[]): void {
    const count = this.kept.get(records);
    if (count === undefined) return;
    this.keptRecords -= count;
    this.changed.notify();
    this.lastCommit = null;
    if (this.methods.hasCommitRecord) void this.tell('acknowledge', (out) => writeMetadata(out, metadata));
  }

  /** Java takes these calls in their order. The end of the host is left for the next poll to report. */
  private tell(method: string, write?: WriteBody): Promise<unknown> {
    const { session } = this.java;
    const taken: Promise<unknown> = session
      .call(method, write)
      .catch(
        (error: unknown) =>
          session.closed.aborted || this.context.log.warn(`The task's ${method} failed: ${messageOf(error)}`),
      )
      .finally(() => {
        this.untaken.delete(taken);
        this.changed.notify();
      });
    this.untaken.add(taken);
    return taken;
  }

  /** A transaction's records are acknowledged only at its end, so waiting for them could last for ever. */
  private hasRoom(): boolean {
    return this.untaken.size <= MAX_UNTAKEN_CALLS && (this.keptRecords <= MAX_KEPT_RECORDS || this.context.exactlyOnce);
  }
}

async function startTask(
  location: string,
  access: JavaAccess,
  config: Config,
  context: JavaSourceContext,
): Promise<SourceTask> {
  const { signal, java: services } = context;
  const { steps, definesTransactions } = services;
  const java = await PluginSession.open(access, context);
  serveStoredOffsets(java.session, context);
  serveRetries(java.session, services.awaitRetry);
  const create = callOn({ location, className: config['task.class'] ?? '' }, config, { steps, definesTransactions });
  const reply = await java.start('task', create, signal);
  return new JavaSourceTask(java, context, services, { hasCommitRecord: reply.bool(), hasCommit: reply.bool() });
}

/** A Java source connector, apart from its settings and validation. */
export function javaSource(plugin: JavaClass, access: JavaAccess): Omit<SourceConnector, 'settings'> {
  return {
    ...javaConnector(plugin, access),
    resumesExactly: (config) => ask(access, 'supportsExactlyOnce', [plugin, config]),
    definesTransactions: (config) => ask(access, 'definesTransactions', [plugin, config]),
    startTask: (config, context) => startTask(plugin.location, access, config, context as JavaSourceContext),
  };
}
