import type { RowEffect } from '../../api/index.js';
import { type FetchedRecord, partitionName } from '../../kafka/index.js';
import { fingerprint } from '../../support/value-text.js';

/** Where a record is in the sink's topics. */
export interface Place {
  readonly topic: string;
  readonly partition: number;
  readonly offset: bigint;
  readonly timestamp: number;
}

/** What a replay may do with a letter. */
export type Judgement =
  | { readonly verdict: 'apply'; readonly fields?: readonly string[] }
  | { readonly verdict: 'superseded' }
  | { readonly verdict: 'unsafe'; readonly reason: string };

/** A letter's record, and what it would do. */
export interface WatchedRecord {
  readonly place: Place;
  readonly effect: RowEffect;
  /** As `keyOf` gives it. */
  readonly key: string | null;
}

/** Kafka orders the records of a partition. Between partitions, only their times tell. */
function isAfter(one: Place, other: Place): boolean {
  const [name, otherName] = [partitionName(one), partitionName(other)];
  if (name === otherName) return one.offset > other.offset;
  return one.timestamp === other.timestamp ? name > otherName : one.timestamp > other.timestamp;
}

export const placeName = (place: Omit<Place, 'timestamp'>): string => `${partitionName(place)}@${place.offset}`;

export const keyOf = ({ topic, key }: FetchedRecord): string | null => key && `key ${topic} ${fingerprint(key)}`;

const rowName = (table: string, row: string): string => `row ${table}\0${row}`;
const tableName = (table: string): string => `table ${table}`;

interface Mark {
  readonly place: Place;
  /** Null if it replaces the whole row. */
  readonly lacks: readonly string[] | null;
}

const REPAIR = 'Have penstock verify --repair send the row from its source, and discard the letter.';

/** Follows the sink's topics, and keeps the latest records about the rows of some letters. */
export class LaterRecords {
  /** For each row, table and key that is watched, the latest record of each kind in each partition. */
  private readonly marks = new Map<string, Map<string, Mark> | null>();
  /** The times of the letters' records, by their places, and whether the topics still have them. */
  private readonly letters = new Map<string, { readonly timestamp: number; isInTopic: boolean }>();

  watch({ place, effect, key }: WatchedRecord): void {
    this.letters.set(placeName(place), { timestamp: place.timestamp, isInTopic: false });
    const row = effect.kind === 'write' ? effect.row : effect.kind === 'keyless' ? effect.added : null;
    for (const name of [tableName(effect.table), row && rowName(effect.table, row), effect.kind === 'write' && key]) {
      if (name && !this.marks.has(name)) this.marks.set(name, null);
    }
  }

  /** `effect` is undefined for a record that cannot be read now, which the sink may have read with other settings. */
  note(record: FetchedRecord, effect: RowEffect | null | undefined, isLetter: boolean): void {
    const letter = this.letters.get(placeName(record));
    if (letter && (letter.timestamp === record.timestamp || record.timestamp < 0)) letter.isInTopic = true;
    // A letter has not been applied, and comes after the earlier ones in this replay.
    if (effect === undefined) this.mark(isLetter ? null : keyOf(record), record);
    else if (effect?.kind === 'write') this.mark(rowName(effect.table, effect.row), record, effect.lacks);
    else if (effect?.kind === 'truncate') this.mark(tableName(effect.table), record);
    else if (effect?.kind === 'keyless' && effect.removed && !isLetter)
      this.mark(rowName(effect.table, effect.removed), record);
  }

  judge({ place, effect, key }: WatchedRecord): Judgement {
    const later = (name: string | null): Mark[] =>
      [...((name && this.marks.get(name)) || new Map<string, Mark>()).values()].filter((mark) =>
        isAfter(mark.place, place),
      );
    if (later(tableName(effect.table)).length > 0) return { verdict: 'superseded' };
    if (effect.kind === 'append') return { verdict: 'apply' };
    if (effect.kind === 'truncate')
      return { verdict: 'unsafe', reason: `A late truncate would remove newer rows. ${REPAIR}` };
    const row = effect.kind === 'write' ? effect.row : effect.added;
    const marks = [...later(row && rowName(effect.table, row)), ...later(effect.kind === 'write' ? key : null)];
    if (marks.some(({ lacks }) => lacks === null)) {
      if (effect.kind === 'write' || effect.removed === null) return { verdict: 'superseded' };
      return { verdict: 'unsafe', reason: `The row has no key, and has changed again since this update. ${REPAIR}` };
    }
    if (!this.letters.get(placeName(place))?.isInTopic) {
      return {
        verdict: 'unsafe',
        reason: `Kafka no longer has the record, nor perhaps the later ones about its row. ${REPAIR}`,
      };
    }
    if (marks.length === 0) return { verdict: 'apply' };
    const fields = marks
      .map(({ lacks }) => lacks ?? [])
      .reduce((kept, lacks) => kept.filter((name) => lacks.includes(name)));
    return fields.length > 0 ? { verdict: 'apply', fields } : { verdict: 'superseded' };
  }

  private mark(name: string | null, { topic, partition, offset, timestamp }: Place, lacks?: readonly string[]): void {
    if (name === null || !this.marks.has(name)) return;
    const marks = this.marks.get(name) ?? new Map<string, Mark>();
    marks.set(JSON.stringify([topic, partition, lacks]), {
      place: { topic, partition, offset, timestamp },
      lacks: lacks ?? null,
    });
    this.marks.set(name, marks);
  }
}
