// A multiset of row fingerprints, which are integers below 2^48. It is held either as a list, which is exact, or as an
// invertible Bloom lookup table (the "sketch"), which has a fixed size and can name the differences from another set
// as long as they are few. Both forms are stored, so neither may change.

export const FINGERPRINT_LIMIT = 2 ** 48;

const SUBTABLES = 4;
const SUBTABLE_BITS = 7;
const CELLS = SUBTABLES << SUBTABLE_BITS;
/** A cell holds a count, and sums of the low words, the high words and a check word. */
const CELL_WORDS = 4;
export const SKETCH_BYTES = 4 * CELL_WORDS * CELLS;
/** A longer list would be too much to decode at once. */
export const MAX_LISTED_ROWS = 2 ** 20;

export interface RowSet {
  readonly count: number;
  readonly isExact: boolean;
  readonly bytes: Uint8Array;
}

export const NO_ROWS: RowSet = { count: 0, isExact: true, bytes: new Uint8Array() };

/** Writes the differences between neighbours as varints, with a run length where one repeats. Ids take next to nothing. */
export function listOf(fingerprints: ArrayLike<number>): RowSet {
  const sorted = new Float64Array(fingerprints).sort();
  const bytes = new Uint8Array(8 * sorted.length);
  let length = 0;
  const write = (value: number): void => {
    // In two halves of 28 bits, so that the arithmetic stays in integers.
    let high = (value / 2 ** 28) | 0;
    let low = (value - high * 2 ** 28) | 0;
    while (high > 0 || low >= 128) {
      bytes[length++] = low | 128;
      low = (low >>> 7) | ((high & 127) << 21);
      high >>>= 7;
    }
    bytes[length++] = low;
  };
  for (let at = 0, previous = 0; at < sorted.length; ) {
    const step = (sorted[at] as number) - previous;
    const from = at;
    for (; at < sorted.length && (sorted[at] as number) - previous === step; at++) previous += step;
    write(2 * step + Number(at - from > 1));
    if (at - from > 1) write(at - from);
  }
  return { count: sorted.length, isExact: true, bytes: bytes.slice(0, length) };
}

/** The members of an exact set, in ascending order. */
export function membersOf({ count, bytes }: RowSet): Float64Array {
  const members = new Float64Array(count);
  let position = 0;
  const read = (): number => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[position++] as number;
      value += (byte & 127) * scale;
      if (!(byte >= 128)) return value;
    }
  };
  for (let at = 0, previous = 0; at < count; ) {
    const head = read();
    const step = Math.floor(head / 2);
    for (let run = head > 2 * step ? read() : 1; run > 0; run--) {
      previous += step;
      members[at++] = previous;
    }
  }
  return members;
}

export function mix(word: number): number {
  const once = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

const checkWord = (low: number, high: number): number => mix(high ^ mix(low + 0x7f4a7c15));

/** `sign` is 1 to add a fingerprint, and -1 to take it out. */
function put(cells: Int32Array, low: number, high: number, sign: number): void {
  const places = mix(low ^ mix(high + 0x2545f491));
  const check = checkWord(low, high);
  for (let table = 0; table < SUBTABLES; table++) {
    const place = (places >>> (SUBTABLE_BITS * table)) & ((1 << SUBTABLE_BITS) - 1);
    const at = CELL_WORDS * ((table << SUBTABLE_BITS) + place);
    cells[at] = (cells[at] as number) + sign;
    cells[at + 1] = (cells[at + 1] as number) + sign * low;
    cells[at + 2] = (cells[at + 2] as number) + sign * high;
    cells[at + 3] = (cells[at + 3] as number) + sign * check;
  }
}

function addTo(cells: Int32Array, set: RowSet, sign: number): Int32Array {
  if (set.isExact) {
    for (const member of membersOf(set)) put(cells, member | 0, (member / 2 ** 32) | 0, sign);
    return cells;
  }
  const words = new Int32Array(new Uint8Array(set.bytes).buffer);
  for (let at = 0; at < words.length; at++) cells[at] = (cells[at] as number) + sign * (words[at] as number);
  return cells;
}

const emptyCells = (): Int32Array => new Int32Array(CELL_WORDS * CELLS);

function sketchOfBoth(one: RowSet, other: RowSet, sign: number): RowSet {
  const { buffer } = addTo(addTo(emptyCells(), one, 1), other, sign);
  return { count: one.count + sign * other.count, isExact: false, bytes: new Uint8Array(buffer) };
}

export const sketchOf = (set: RowSet): RowSet => sketchOfBoth(set, NO_ROWS, 1);

export function union(one: RowSet, other: RowSet): RowSet {
  if (one.count === 0 || other.count === 0) return one.count === 0 ? other : one;
  if (!one.isExact || !other.isExact || one.count + other.count > MAX_LISTED_ROWS) return sketchOfBoth(one, other, 1);
  const members = new Float64Array(one.count + other.count);
  members.set(membersOf(one));
  members.set(membersOf(other), one.count);
  return listOf(members);
}

/** The members of one sorted list that another lacks. */
function surplus(members: Float64Array, others: Float64Array): Float64Array {
  let at = 0;
  return members.filter((member) => {
    while (at < others.length && (others[at] as number) < member) at++;
    if (others[at] !== member) return true;
    at++;
    return false;
  });
}

/** Takes out each fingerprint that is alone in a cell, which may leave others alone in theirs. */
function peel(cells: Int32Array): number[] | null {
  const added: number[] = [];
  for (let peeled = 0, before = -1; peeled > before && peeled <= CELLS; ) {
    before = peeled;
    for (let at = 0; at < cells.length; at += CELL_WORDS) {
      const sign = cells[at] as number;
      if (Math.abs(sign) !== 1) continue;
      const word = (index: number): number => Math.imul(sign, cells[at + index] as number);
      const [low, high] = [word(1), word(2)];
      if (word(3) !== checkWord(low, high)) continue;
      if (sign > 0) added.push(high * 2 ** 32 + (low >>> 0));
      put(cells, low, high, -sign);
      peeled++;
    }
  }
  return cells.every((word) => word === 0) ? added : null;
}

/**
 * Divides `present` into the rows that `sent` has too, and those that it lacks. Null if either is a sketch, and they
 * differ in more than about 350 rows.
 */
export function compare(present: RowSet, sent: RowSet): { kept: RowSet; added: ArrayLike<number> } | null {
  const added =
    present.isExact && sent.isExact
      ? surplus(membersOf(present), membersOf(sent))
      : peel(addTo(addTo(emptyCells(), present, 1), sent, -1));
  if (added === null) return null;
  if (added.length === 0) return { kept: present, added };
  if (!present.isExact) return { kept: sketchOfBoth(present, listOf(added), -1), added };
  return { kept: listOf(surplus(membersOf(present), new Float64Array(added).sort())), added };
}

/** Gathers fingerprints one at a time. */
export class RowSetBuilder {
  private added: number[] = [];

  constructor(private set: RowSet = NO_ROWS) {}

  get count(): number {
    return this.set.count + this.added.length;
  }

  /** The bytes held, about. */
  get size(): number {
    return this.set.bytes.length + 8 * this.added.length;
  }

  add(fingerprint: number): void {
    if (this.added.push(fingerprint) >= MAX_LISTED_ROWS / 16) this.build();
  }

  build(): RowSet {
    if (this.added.length > 0) this.set = union(this.set, listOf(this.added));
    this.added = [];
    return this.set;
  }

  /** Returns a function that builds the set as it is now. */
  snapshot(): () => RowSet {
    const { set, added } = this;
    const { length } = added;
    return () => union(set, listOf(added.slice(0, length)));
  }
}
