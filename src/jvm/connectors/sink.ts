import {
  type Config,
  messageOf,
  type Report,
  type SinkAssignment,
  type SinkCommit,
  type SinkConnector,
  type SinkOffset,
  type SinkPartition,
  type SinkRecord,
  type SinkTask,
} from '../../api/index.js';
import { isRetriable, policyOf } from '../../support/error-codes.js';
import { jvmError } from '../error-codes.js';
import type { JavaAccess, WriteBody } from '../host/session.js';
import { readOutcome, StepFailure, serveRetries } from '../plugins/chain.js';
import { readFailure } from '../wire/failures.js';
import type { WireReader } from '../wire/reader.js';
import { writeSinkRecord } from '../wire/records.js';
import type { WireWriter } from '../wire/writer.js';
import { javaConnector } from './connector.js';
import { callOn, type JavaClass, PluginSession } from './plugin-session.js';
import { RecentRecords } from './recent-records.js';
import type { JavaSinkContext, RunsInHost, SinkServices } from './task-services.js';

const readPartition = (reader: WireReader): SinkPartition => ({ topic: reader.string(), partition: reader.int32() });
const readOffset = (reader: WireReader): SinkOffset => ({ ...readPartition(reader), offset: reader.int64() });

function writeOffsets(out: WireWriter, offsets: readonly SinkOffset[]): void {
  for (const { topic, partition, offset } of offsets) out.string(topic).int32(partition).int64(offset);
}

class JavaSinkTask implements SinkTask, RunsInHost {
  /** Java makes requests about partitions only after `open` has given it some. */
  private assignment: SinkAssignment | undefined;
  private readonly recent = new RecentRecords();
  /** The records of the put that is under way or has failed, and those of them that crossed. */
  private pending: { readonly given: readonly SinkRecord[]; readonly crossed: readonly SinkRecord[] } | null = null;
  /** A bad record that fails the task. Java's own exception for it has lost the error's code. */
  private untolerated: { readonly error: unknown } | null = null;
  /** What the task has set with `context.timeout` since its last put began. */
  private timeoutMs: number | undefined;

  constructor(
    private readonly java: PluginSession,
    private readonly context: JavaSinkContext,
    private readonly services: SinkServices,
  ) {
    const { session } = java;
    serveRetries(session, services.awaitRetry);
    session.serve('seek', (reader) => this.assignment?.seek(readOffset(reader)));
    session.serve('pause', (reader) => this.assignment?.pause(readPartition(reader)));
    session.serve('resume', (reader) => this.assignment?.resume(readPartition(reader)));
    session.serve('requestCommit', () => this.assignment?.requestCommit());
    session.serve('timeout', (reader) => {
      this.timeoutMs = Number(reader.int64());
      this.assignment?.timeout(this.timeoutMs);
    });
    session.serve('committedOffsets', async () => {
      const offsets = (await this.assignment?.committedOffsets()) ?? [];
      return (out) => writeOffsets(out, offsets);
    });
    session.serve('stepFailed', (reader) => {
      const record = this.pending?.crossed[reader.int32()] as SinkRecord;
      return this.noteFailure(services.skip(readOutcome(reader) as StepFailure, record));
    });
    session.serve('reject', (reader) => {
      const origin = this.recent.find(readOffset(reader));
      return this.noteFailure(context.reject({ origin } as SinkRecord, readFailure(reader)));
    });
    session.serve('flushDeadLetters', () => this.assignment?.flushDeadLetters());
    // A put tells at once that the host has ended, also while no records come.
    session.closed.addEventListener('abort', () => this.assignment?.timeout(0));
  }

  async open(assignment: SinkAssignment): Promise<void> {
    this.assignment = assignment;
    await this.call('open', (out) => {
      out.plain({ ...assignment.member });
      for (const { topic, partition } of assignment.offsets) out.string(topic).int32(partition);
    });
  }

  async put(records: readonly SinkRecord[]): Promise<void> {
    const isRepeat = records === this.pending?.given;
    try {
      await (isRepeat ? this.call('put', (out) => out.bool(true)) : this.putAnew(records));
      this.pending = null;
    } catch (error) {
      const retryAfterMs = this.timeoutMs;
      if (!isRetriable(error) || retryAfterMs === undefined) throw error;
      throw jvmError.JAVA_PLUGIN_RETRYING(messageOf(error), { cause: error, retryAfterMs });
    } finally {
      this.timeoutMs = undefined;
    }
  }

  async preCommit(offsets: readonly SinkOffset[]): Promise<SinkCommit[]> {
    const chosen: SinkCommit[] = [];
    // A task that has gone with its host has written nothing more, and its next put fails it.
    if (this.java.session.closed.aborted) return chosen;
    const reader = await this.call('preCommit', (out) => writeOffsets(out, offsets));
    while (reader.hasMore) chosen.push({ ...readOffset(reader), metadata: reader.string() });
    return chosen;
  }

  async close(): Promise<void> {
    this.pending = null;
    if (!this.java.session.closed.aborted) await this.call('close');
  }

  report(): Report {
    return this.java.report();
  }

  stop(): Promise<void> {
    return this.java.stop();
  }

  cutOff(): void {
    this.java.session.close();
  }

  /** A record that cannot cross must be dealt with before the task gets the records after it, and so may commit them. */
  private async putAnew(given: readonly SinkRecord[]): Promise<unknown> {
    if (this.services.reportsErrors) this.recent.add(given);
    for (let crossed = given; ; ) {
      let index = 0;
      let isWritten = false;
      this.pending = { given, crossed };
      try {
        return await this.call('put', (out) => {
          out.bool(false);
          for (; index < crossed.length; index++) writeSinkRecord(out, crossed[index] as SinkRecord);
          isWritten = true;
        });
      } catch (error) {
        if (isWritten || policyOf(error) !== 'bad-record') throw error;
        await this.services.skip(new StepFailure(-1, error), crossed[index] as SinkRecord);
        crossed = crossed.toSpliced(index, 1);
      }
    }
  }

  private call(method: string, write?: WriteBody): Promise<WireReader> {
    return this.java.session.call(method, write, this.context.signal).catch((error: unknown) => {
      throw this.untolerated?.error ?? error;
    });
  }

  private noteFailure(rejection: Promise<void>): Promise<void> {
    return rejection.catch((error: unknown) => {
      this.untolerated ??= { error };
      throw error;
    });
  }
}

async function startTask(
  location: string,
  access: JavaAccess,
  config: Config,
  context: JavaSinkContext,
): Promise<SinkTask> {
  const { signal, java: services } = context;
  const { steps, reportsErrors } = services;
  const java = await PluginSession.open(access, context);
  const task = new JavaSinkTask(java, context, services);
  await java.start(
    'task',
    callOn({ location, className: config['task.class'] ?? '' }, config, { steps, reportsErrors }),
    signal,
  );
  return task;
}

/** A Java sink connector, apart from its settings and validation. */
export function javaSink(plugin: JavaClass, access: JavaAccess): Omit<SinkConnector, 'settings'> {
  return {
    ...javaConnector(plugin, access),
    startTask: (config, context) => startTask(plugin.location, access, config, context as JavaSinkContext),
  };
}
