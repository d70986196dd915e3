import { randomUUID } from 'node:crypto';
import { appendFileSync, closeSync, openSync, readSync, unlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ConnectError, messageOf } from '../../api/index.js';
import { toolError } from '../error-codes.js';

const BUCKETS = 64;
const BUCKET_BUFFER_CHARS = 64 * 1024;
const LENGTH_BYTES = 4;
/** A worker ends a thread that does not answer, so folding pauses this often. */
const ITEMS_PER_TURN = 4096;
export const FOLD_LIMIT_BYTES = 32 * 1024 * 1024;

export class SpillError extends ConnectError {}

/** An entry with a null group belongs to every group. */
type Item<Entry> = [group: string | null, entry: Entry];

/** Takes in some of the groups, each with all of its entries in the order in which they were added. */
export interface Fold<Entry> {
  take(group: string | null, entry: Entry): void;
  readonly groups: number;
  /** Roughly how much memory the fold holds. */
  readonly bytes: number;
}

function bucketOf(group: string, depth: number): number {
  let hash = Math.imul(depth + 1, 0x9e3779b9);
  for (let at = 0; at < group.length; at++) {
    hash = Math.imul(hash ^ group.charCodeAt(at), 0x85ebca6b);
    hash ^= hash >>> 15;
  }
  return (hash >>> 0) % BUCKETS;
}

/** The file has no name, so that nothing is left of it however the process ends. */
function openScratchFile(): number {
  const path = join(tmpdir(), `penstock-verify-${randomUUID()}`);
  const file = openSync(path, 'ax+', 0o600);
  unlinkSync(path);
  return file;
}

/** A list that may be larger than memory. Its items must survive JSON. */
export class SpilledList<Item> {
  length = 0;
  private file: number | null = null;
  private fileBytes = 0;
  private buffered: string[] = [];
  private bufferedChars = 0;

  add(item: Item): void {
    const json = JSON.stringify(item);
    this.length++;
    this.buffered.push(json);
    this.bufferedChars += json.length;
    if (this.bufferedChars >= BUCKET_BUFFER_CHARS) this.flush();
  }

  *items(): Generator<Item> {
    for (let at = 0; at < this.fileBytes; ) {
      const length = this.read(at, LENGTH_BYTES).readUInt32BE();
      yield* JSON.parse(this.read(at + LENGTH_BYTES, length).toString());
      at += LENGTH_BYTES + length;
    }
    yield* JSON.parse(`[${this.buffered}]`);
  }

  close(): void {
    if (this.file !== null) closeSync(this.file);
    this.file = null;
  }

  private flush(): void {
    const block = Buffer.from(`${' '.repeat(LENGTH_BYTES)}[${this.buffered}]`);
    block.writeUInt32BE(block.length - LENGTH_BYTES);
    try {
      this.file ??= openScratchFile();
      appendFileSync(this.file, block);
    } catch (error) {
      throw new SpillError(
        `Cannot write to ${tmpdir()}: ${messageOf(error)}. Set TMPDIR to a folder with room.`,
        toolError.codes.VERIFY_SPILL_FAILED,
      );
    }
    this.fileBytes += block.length;
    this.buffered = [];
    this.bufferedChars = 0;
  }

  private read(position: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, readSync(this.file as number, bytes, 0, length, position));
  }
}

/** Groups more entries than memory holds, by hashing them into temporary files. Entries must survive JSON. */
export class Spill<Entry> {
  private readonly buckets = Array.from({ length: BUCKETS }, () => new SpilledList<Item<Entry>>());

  constructor(
    private readonly limitBytes: number,
    private readonly depth = 0,
  ) {}

  add(group: string | null, entry: Entry): void {
    if (group === null) for (const bucket of this.buckets) bucket.add([group, entry]);
    else this.buckets[bucketOf(group, this.depth)]?.add([group, entry]);
  }

  /** Each group is in exactly one of the folds. A fold outgrows the limit only if one group does. */
  async *folds<Result extends Fold<Entry>>(newFold: () => Result): AsyncGenerator<Result> {
    for (const bucket of this.buckets) {
      if (bucket.length === 0) continue;
      const whole = await this.foldWithinLimit(bucket, newFold());
      if (whole) {
        yield whole;
        continue;
      }
      const finer = new Spill<Entry>(this.limitBytes, this.depth + 1);
      try {
        for (const items of batchesOf(bucket.items(), ITEMS_PER_TURN)) {
          for (const [group, entry] of items) finer.add(group, entry);
          await nextTurn();
        }
        yield* finer.folds(newFold);
      } finally {
        finer.close();
      }
    }
  }

  close(): void {
    for (const bucket of this.buckets) bucket.close();
  }

  private async foldWithinLimit<Result extends Fold<Entry>>(
    bucket: SpilledList<Item<Entry>>,
    fold: Result,
  ): Promise<Result | null> {
    for (const items of batchesOf(bucket.items(), ITEMS_PER_TURN)) {
      for (const [group, entry] of items) {
        fold.take(group, entry);
        if (fold.bytes > this.limitBytes && fold.groups > 1) return null;
      }
      await nextTurn();
    }
    return fold;
  }
}

/** A batch is full once the weights of its items add up to `limit`. */
export function* batchesOf<Item>(
  items: Iterable<Item>,
  limit: number,
  weightOf = (_item: Item) => 1,
): Generator<Item[]> {
  let [batch, weight]: [Item[], number] = [[], 0];
  for (const item of items) {
    batch.push(item);
    weight += weightOf(item);
    if (weight < limit) continue;
    yield batch;
    [batch, weight] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
