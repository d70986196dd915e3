import { Admin, type FetchedBatch, type KafkaClient, type Position, TopicReader } from '../kafka/index.js';
import { commonError } from '../support/error-codes.js';
import { SerialQueue } from '../support/waiting.js';

/** The first member of every key, so that a later format can live in the same topic. */
const FORMAT_VERSION = 1;

export function formatStateKey(connector: string, key: string): Buffer {
  return Buffer.from(JSON.stringify([FORMAT_VERSION, connector, key]));
}

function isLaterKeyOf(connector: string, key: string): boolean {
  const [head = '', version] = /^\[(\d+),/.exec(key) ?? [];
  return Number(version) > FORMAT_VERSION && key.startsWith(JSON.stringify(connector), head.length);
}

/** What has been read is kept for this long, since a task that starts or retries asks several times. */
const KEPT_FOR_MS = 60_000;

interface StateRecord {
  readonly key: string;
  readonly value: Buffer | null;
  readonly offset: bigint;
}

/**
 * One connector's records in the state topic, as far as it has been read. Transactions are settled here, by their
 * markers, since a broker would show nothing after the open transaction of any other connector.
 */
class StateReplay {
  readonly positions = new Map<number, Position>();
  /** The records of the connector's open transactions, by producer id. */
  readonly open = new Map<bigint, StateRecord[]>();
  private readonly committed = new Map<string, StateRecord>();
  private readonly prefix: string;

  constructor(private readonly connector: string) {
    this.prefix = `${JSON.stringify([FORMAT_VERSION, connector]).slice(0, -1)},`;
  }

  add({ records, next, transaction }: FetchedBatch): void {
    this.positions.set(next.partition, next);
    for (const { key: bytes, value, offset } of records) {
      const key = bytes?.toString() ?? '';
      if (!key.startsWith(this.prefix) && !isLaterKeyOf(this.connector, key)) continue;
      const record = { key, value: value && Buffer.from(value), offset };
      if (!transaction) this.commit(record);
      else if (!this.open.get(transaction.producerId)?.push(record)) this.open.set(transaction.producerId, [record]);
    }
    if (!transaction?.outcome) return;
    if (transaction.outcome === 'commit')
      for (const record of this.open.get(transaction.producerId) ?? []) this.commit(record);
    this.open.delete(transaction.producerId);
  }

  entries(topic: string): Map<string, Uint8Array> {
    const entries = new Map<string, Uint8Array>();
    for (const { key, value } of this.committed.values()) {
      if (value === null) continue;
      if (!key.startsWith(this.prefix)) {
        throw commonError.LATER_VERSION(
          `The state of ${this.connector} in ${topic} is from a later version of Penstock. Upgrade this worker, or start ` +
            'afresh with a connector of another name.',
        );
      }
      entries.set(JSON.parse(key.slice(this.prefix.length, -1)) as string, value);
    }
    return entries;
  }

  /** The later record wins, as it does in compaction, whichever transaction ended first. */
  private commit(record: StateRecord): void {
    if (record.offset > (this.committed.get(record.key)?.offset ?? -1n)) this.committed.set(record.key, record);
  }
}

/** Reads one connector's entries in the state topic, which need not exist. A read goes on from where the last ended. */
export class StateReader {
  private readonly reads = new SerialQueue();
  private replay: StateReplay | null = null;
  private expiry: NodeJS.Timeout | undefined;

  constructor(
    private readonly client: KafkaClient,
    private readonly topic: string,
    private readonly connector: string,
  ) {}

  read(signal: AbortSignal): Promise<Map<string, Uint8Array>> {
    return this.reads.run(async () => {
      clearTimeout(this.expiry);
      let replay = this.replay ?? new StateReplay(this.connector);
      this.replay = null;
      if ((await new Admin(this.client).partitionCount(this.topic, signal)) === null) return new Map();
      while (!(await this.catchUp(replay, signal))) replay = new StateReplay(this.connector);
      this.replay = replay;
      this.expiry = setTimeout(() => {
        this.replay = null;
      }, KEPT_FOR_MS).unref();
      return replay.entries(this.topic);
    });
  }

  /** Returns false if the log has changed, so that what was read of it no longer holds. */
  private async catchUp(replay: StateReplay, signal: AbortSignal): Promise<boolean> {
    let hasGap = false;
    const reader = new TopicReader(this.client, {
      topic: this.topic,
      isolation: 'read_uncommitted',
      startAt: new Map(replay.positions),
      onBatch: (batch) => replay.add(batch),
      onGap: () => {
        hasGap = true;
      },
    });
    try {
      await reader.start(signal);
      await reader.readToEnd(signal);
      const awaited = [...replay.open];
      await reader.until(() => hasGap || awaited.every(([id, records]) => replay.open.get(id) !== records), signal);
      return !hasGap;
    } finally {
      await reader.stop();
    }
  }
}
