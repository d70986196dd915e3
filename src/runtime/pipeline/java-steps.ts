import type {
  Config,
  ConnectError,
  ConnectRecord,
  Converter,
  PluginKind,
  PluginOf,
  SinkRecord,
} from '../../api/index.js';
import { type JavaAccess, JavaSession, type SessionOwner } from '../../jvm/host/session.js';
import {
  type ConfiguredPlugin,
  type JavaStep,
  type Outcome,
  readOutcome,
  StepFailure,
  serveRetries,
} from '../../jvm/plugins/chain.js';
import { javaOriginOf } from '../../jvm/plugins/java-plugin.js';
import { SERIALIZED } from '../../jvm/wire/format.js';
import { writeRecord, writeSinkRecord } from '../../jvm/wire/records.js';
import type { WireWriter } from '../../jvm/wire/writer.js';
import { commonError } from '../../support/error-codes.js';

const MAX_EXPECTED_BYTES = 1 << 20;

/** Stands where a converter is in Java, whose chain takes and gives the bytes. */
export const PASS_THROUGH: Required<Converter> = {
  encoder: () => (value) => value as Uint8Array | null,
  decode: (_topic, bytes) => ({ schema: SERIALIZED, value: bytes }),
};

/** Null for a plugin in JavaScript. */
export function inJava(entry: PluginOf<PluginKind>, config: Config): ConfiguredPlugin | null {
  const origin = javaOriginOf(entry);
  return origin ? { location: origin.location, className: entry.className, config } : null;
}

/** Like `inJava`, but a built-in of Kafka's own is taken from Kafka's jars, to stay with the Java step that needs it. */
export function besideJava(entry: PluginOf<PluginKind>, config: Config): ConfiguredPlugin | null {
  const { className } = entry;
  return (
    inJava(entry, config) ?? (className.startsWith('org.apache.kafka.') ? { location: '', className, config } : null)
  );
}

export interface JavaStepsOptions {
  readonly access: JavaAccess;
  readonly owner: SessionOwner;
  readonly isSink: boolean;
  awaitRetry(attempt: number, error: ConnectError, signal: AbortSignal): Promise<void>;
}

/** All of a pipeline's Java steps, as one chain in the Java host. */
export class JavaSteps {
  private session: Promise<JavaSession> | null = null;
  private isClosed = false;
  /** A guess from the last batch, so that a frame's buffer seldom has to grow. */
  private bytesPerRecord = 0;

  constructor(
    private readonly steps: readonly JavaStep[],
    private readonly options: JavaStepsOptions,
  ) {}

  /** Creates the plugins, and creates them anew if their host has ended since the last batch. */
  async open(): Promise<JavaSession> {
    if (this.isClosed) throw commonError.INTERNAL_ERROR('The pipeline is closed.');
    this.session ??= this.create();
    const opening = this.session;
    const session = await opening;
    if (!session.closed.aborted) return session;
    if (this.session === opening) this.session = null;
    return this.open();
  }

  /**
   * Takes records through the steps from `from` up to `to`, and gives one outcome for each. Calls are served in their
   * order. Rejects if the host ends, which is no fault of a record.
   */
  async apply(records: readonly ConnectRecord[], from: number, to: number, signal: AbortSignal): Promise<Outcome[]> {
    if (records.length === 0) return [];
    const session = await this.open();
    const unsent = new Map<number, StepFailure>();
    const write = (out: WireWriter): void => {
      out
        .int32(from)
        .int32(to)
        .expect(Math.min(records.length * this.bytesPerRecord, MAX_EXPECTED_BYTES));
      for (const [index, record] of records.entries()) {
        const start = out.size;
        try {
          if (this.options.isSink) writeSinkRecord(out, record as SinkRecord);
          else writeRecord(out, record);
        } catch (error) {
          out.truncate(start);
          unsent.set(index, new StepFailure(-1, error));
        }
      }
      this.bytesPerRecord = Math.ceil((1.1 * out.size) / records.length);
    };
    const reply = await session.call('chain.apply', write, signal);
    return records.map((_, index) => unsent.get(index) ?? readOutcome(reply));
  }

  close(): void {
    this.isClosed = true;
    this.session?.then((session) => session.close()).catch(() => {});
  }

  private async create(): Promise<JavaSession> {
    const { access, owner, isSink, awaitRetry } = this.options;
    const session = await JavaSession.open(access, owner);
    serveRetries(session, (attempt, error) => awaitRetry(attempt, error, session.closed));
    try {
      await session.call('chain.create', (out) => out.bool(isSink).plain(this.steps));
      return session;
    } catch (error) {
      session.close();
      throw error;
    }
  }
}
