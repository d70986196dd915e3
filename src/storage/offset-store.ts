import { type Logger, messageOf, type OffsetMap, type SourceOffset } from '../api/index.js';
import { commonError } from '../support/error-codes.js';
import { formatOffsetKey, formatOffsetMap, parseOffset, parseOffsetKey, partitionIdentity } from './offset-codec.js';
import type { LogRecord, RecordLog } from './record-log.js';

/** Like `SourceOffset`, but a JVM connector may have stored a null partition. */
export interface StoredOffset extends Pick<SourceOffset, 'json'> {
  readonly partition: OffsetMap | null;
  readonly offset: OffsetMap | null;
}

interface PartitionEntry {
  readonly partition: OffsetMap | null;
  /** The stored offset under each spelling of the key. There is one, unless someone reordered its members. */
  readonly values: Map<string, string>;
}

/** The records that store an offset under each of the keys that it has already, and under its connector's own. */
export function offsetRecords(
  connector: string,
  { partition, offset, json }: StoredOffset,
  knownKeys: readonly string[],
): LogRecord[] {
  const keys = new Set(knownKeys);
  if (json || keys.size === 0) keys.add(formatOffsetKey({ connector, partition }, json?.partition));
  const value = json ? json.offset : offset && formatOffsetMap(offset);
  return [...keys].map((key) => ({ key, value }));
}

/** Source offsets. Keys match whatever the order of their members, and are written back as the bytes that were found. */
export class OffsetStore {
  private readonly connectors = new Map<string, Map<string, PartitionEntry>>();
  /** Spares a long replay from parsing the same key again and again. */
  private readonly entriesByKey = new Map<string, PartitionEntry>();

  constructor(
    private readonly records: RecordLog,
    private readonly log: Logger,
  ) {}

  /** Does not wait for the replay, which a dead task's open transaction can hold up until that task starts again. */
  start(signal: AbortSignal): Promise<void> {
    return this.records.start((record) => this.apply(record), signal);
  }

  async read(connector: string, partition: OffsetMap, signal: AbortSignal): Promise<OffsetMap | null> {
    await this.records.readToEnd(signal);
    const entry = this.find(connector, partition);
    return entry ? offsetOf(connector, entry) : null;
  }

  async readAll(connector: string, signal: AbortSignal): Promise<StoredOffset[]> {
    return (await this.liveEntries(connector, signal)).map((entry) => ({
      partition: entry.partition,
      offset: offsetOf(connector, entry),
    }));
  }

  /** The partitions that have an offset, also one that cannot be read. */
  async partitions(connector: string, signal: AbortSignal): Promise<(OffsetMap | null)[]> {
    return (await this.liveEntries(connector, signal)).map((entry) => entry.partition);
  }

  write(connector: string, offsets: readonly StoredOffset[], signal: AbortSignal): Promise<void> {
    const records = offsets.flatMap((one) => offsetRecords(connector, one, this.keysOf(connector, one.partition)));
    return this.records.write(records, signal);
  }

  /** The spellings of a partition's key that have an offset, as far as the topic has been read. */
  keysOf(connector: string, partition: OffsetMap | null): string[] {
    return [...(this.find(connector, partition)?.values.keys() ?? [])];
  }

  /** Called when the worker has lost its tasks, so that its retries do not overwrite the new owner's offsets. */
  discardUnsent(): void {
    this.records.discardUnsent?.();
  }

  stop(): Promise<void> {
    return this.records.stop();
  }

  private async liveEntries(connector: string, signal: AbortSignal): Promise<PartitionEntry[]> {
    await this.records.readToEnd(signal);
    return [...(this.connectors.get(connector)?.values() ?? [])].filter((entry) => entry.values.size > 0);
  }

  private find(connector: string, partition: OffsetMap | null): PartitionEntry | undefined {
    return this.connectors.get(connector)?.get(partitionIdentity(partition));
  }

  private apply({ key, value }: LogRecord): void {
    const entry = this.entriesByKey.get(key) ?? this.addEntry(key);
    if (value === null) entry?.values.delete(key);
    else entry?.values.set(key, value);
  }

  private addEntry(key: string): PartitionEntry | null {
    const parsed = parseOffsetKey(key);
    if (!parsed) {
      this.log.warn(`Ignoring an offset record whose key is not a connector and a partition: ${key.slice(0, 200)}`);
      return null;
    }
    const { connector, partition } = parsed;
    const entry = this.find(connector, partition) ?? { partition, values: new Map() };
    const partitions = this.connectors.get(connector) ?? new Map<string, PartitionEntry>();
    this.connectors.set(connector, partitions.set(partitionIdentity(partition), entry));
    this.entriesByKey.set(key, entry);
    return entry;
  }
}

function offsetOf(connector: string, { partition, values }: PartitionEntry): OffsetMap | null {
  const usualKey = formatOffsetKey({ connector, partition });
  const [first] = values.values();
  const text = values.get(usualKey) ?? first;
  try {
    return text === undefined ? null : parseOffset(text);
  } catch (error) {
    // Treating an unreadable offset as none would silently start the connector over.
    throw commonError.DAMAGED_OFFSET(
      `The offset stored under ${usualKey} cannot be read: ${messageOf(error)}. Stop the connector, then correct ` +
        'its offsets with PATCH, or clear them with DELETE, on its /offsets route.',
    );
  }
}
