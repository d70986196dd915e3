import type { PollingTableState } from '../tracking/progress.js';

const SEGMENT_ROWS = 256;
/** A segment is one entry of the stored state. */
const MAX_SEGMENT_CHARS = 64 * 1024;

/** Keys in the order in which they were first sent, each with its digest. */
interface Segment {
  readonly number: number;
  readonly digests: Map<string, number>;
  /** The keys that have been sent or seen since the round began. */
  readonly seen: Set<string>;
  chars: number;
}

/**
 * The key and the server's digest of every row that was sent and not yet deleted, for keys that only the server can
 * put in order. A key is any text.
 */
export class SentKeys {
  private readonly segments = new Set<Segment>();
  private readonly segmentOf = new Map<string, Segment>();
  private readonly changed = new Set<Segment>();
  private newest: Segment | null = null;
  private nextNumber = 0;

  /** Stored keys of another `form` are dropped, since no tombstone could be made of them. */
  constructor(
    private readonly state: PollingTableState,
    private readonly form: string,
  ) {
    for (const [name, bytes] of state.take('keys')) {
      const stored = JSON.parse(bytes.toString()) as { form: string; digests: [string, number][] };
      this.nextNumber = Math.max(this.nextNumber, Number(name) + 1);
      // A crash may have stored a key in its new segment and not its removal from the old.
      const digests = stored.form === form ? stored.digests.filter(([key]) => !this.has(key)) : [];
      const segment = this.open(Number(name), new Map(digests));
      for (const [key] of digests) this.segmentOf.set(key, segment);
      if (digests.length < stored.digests.length) this.changed.add(segment);
    }
  }

  get size(): number {
    return this.segmentOf.size;
  }

  has(key: string): boolean {
    return this.segmentOf.has(key);
  }

  /** Notes that the table has the key. Returns whether this version of its row was sent. */
  see(key: string, digest: number): boolean {
    const segment = this.segmentOf.get(key);
    segment?.seen.add(key);
    return segment?.digests.get(key) === digest;
  }

  /** Returns false if this version of the row was already recorded. */
  record(key: string, digest: number): boolean {
    if (this.see(key, digest)) return false;
    const segment = this.segmentOf.get(key) ?? this.withRoomFor(key);
    this.segmentOf.set(key, segment);
    segment.digests.set(key, digest);
    segment.seen.add(key);
    this.changed.add(segment);
    return true;
  }

  beginRound(): void {
    for (const { seen } of this.segments) seen.clear();
  }

  /** Ends a round: removes the keys that it has not seen, and yields them a segment at a time. */
  *takeUnseen(): Generator<string[]> {
    for (const segment of this.segments) {
      const gone = [...segment.digests.keys()].filter((key) => !segment.seen.has(key));
      if (gone.length === 0) continue;
      for (const key of gone) {
        segment.digests.delete(key);
        this.segmentOf.delete(key);
      }
      this.changed.add(segment);
      yield gone;
    }
  }

  save(): void {
    for (const segment of this.changed) {
      const stored = { form: this.form, digests: [...segment.digests] };
      const isEmpty = stored.digests.length === 0;
      this.state.set('keys', segment.number, isEmpty ? null : () => Buffer.from(JSON.stringify(stored)));
      if (isEmpty && segment !== this.newest) this.segments.delete(segment);
    }
    this.changed.clear();
  }

  /** Removes every key, without a tombstone. */
  clear(): void {
    for (const { number } of this.segments) this.state.set('keys', number, null);
  }

  private open(number: number, digests = new Map<string, number>()): Segment {
    const segment = { number, digests, seen: new Set<string>(), chars: 0 };
    this.segments.add(segment);
    return segment;
  }

  private withRoomFor(key: string): Segment {
    if (!this.newest || this.newest.digests.size >= SEGMENT_ROWS || this.newest.chars >= MAX_SEGMENT_CHARS) {
      this.newest = this.open(this.nextNumber++);
    }
    this.newest.chars += key.length;
    return this.newest;
  }
}
