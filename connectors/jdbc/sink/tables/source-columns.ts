// Change events do not say what DDL the source ran, so it is worked out from the columns before and after.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { SourceColumn, SourceSchema } from '../offsets/state.js';
import type { RowEvent } from '../records/events.js';
import { commitTimeOf, compareOrders, sendOrderOf } from '../records/source-order.js';

const MAX_EARLIER_SCHEMAS = 20;

export interface ColumnRename {
  readonly from: string;
  readonly to: string;
  /** Whether another column that has gone would fit as well. */
  readonly isGuess: boolean;
}

export interface ColumnChanges {
  readonly renamed: readonly ColumnRename[];
  readonly dropped: readonly string[];
  /** The names that are new, also by a rename. */
  readonly added: readonly string[];
  /** By their new names. */
  readonly retyped: readonly string[];
}

export const NO_CHANGES: ColumnChanges = { renamed: [], dropped: [], added: [], retyped: [] };

const haveSameType = (one: SourceColumn, other: SourceColumn): boolean => isDeepStrictEqual(one.type, other.type);

/** The columns that are not kept, by the kept column that they follow. */
function gapsIn(columns: readonly SourceColumn[], kept: ReadonlySet<string>): Map<string | null, SourceColumn[]> {
  const gaps = new Map<string | null, SourceColumn[]>();
  let previous: string | null = null;
  for (const column of columns) {
    if (kept.has(column.name)) previous = column.name;
    else gaps.set(previous, [...(gaps.get(previous) ?? []), column]);
  }
  return gaps;
}

/** A new column comes last, so one that stands where another stood is that one renamed. At the end, the type decides. */
function renamesIn(gone: readonly SourceColumn[], come: readonly SourceColumn[], isLast: boolean): ColumnRename[] {
  if (!isLast && gone.length === come.length) {
    return gone.map(({ name }, index) => ({ from: name, to: (come[index] as SourceColumn).name, isGuess: false }));
  }
  let left = gone;
  return come.flatMap((column) => {
    const alike = left.filter((each) => haveSameType(each, column));
    const [from] = alike.length > 0 || isLast ? alike : left;
    if (!from) return [];
    left = left.slice(left.indexOf(from) + 1);
    const count = (columns: readonly SourceColumn[]): number =>
      columns.filter((each) => haveSameType(each, column)).length;
    return { from: from.name, to: column.name, isGuess: alike.length === 0 || count(gone) > count(come) };
  });
}

export function columnChanges(before: readonly SourceColumn[], after: readonly SourceColumn[]): ColumnChanges {
  const earlier = new Map(before.map((column) => [column.name, column]));
  const kept = new Set(after.map(({ name }) => name).filter((name) => earlier.has(name)));
  const last = [...kept].at(-1) ?? null;
  const gone = gapsIn(before, kept);
  const renamed = [...gapsIn(after, kept)].flatMap(([gap, come]) => renamesIn(gone.get(gap) ?? [], come, gap === last));
  const formerNames = new Map(renamed.map(({ from, to }) => [to, from]));
  const retyped = after.filter((column) => {
    const was = earlier.get(formerNames.get(column.name) ?? column.name);
    return was?.type && column.type && !haveSameType(was, column);
  });
  return {
    renamed,
    dropped: [...earlier.keys()].filter((name) => !kept.has(name) && !renamed.some(({ from }) => from === name)),
    added: after.map(({ name }) => name).filter((name) => !kept.has(name)),
    retyped: retyped.map(({ name }) => name),
  };
}

export type SchemaShape = Pick<SourceSchema, 'columns' | 'keys'>;

export const digestOf = ({ columns, keys }: SchemaShape): string =>
  createHash('sha256')
    .update(JSON.stringify([columns, keys]))
    .digest('base64url')
    .slice(0, 12);

/**
 * Whether an event with other columns is from before the table got its present ones: from a partition that is behind,
 * or a repeat. The two clocks may each be off, so columns that are new to the table need both to say so.
 */
export function isFromBefore(event: RowEvent, digest: string, present: SourceSchema): boolean {
  const wasSentBefore = compareOrders(sendOrderOf(event), present.order) < 0;
  const commitTime = commitTimeOf(event);
  return present.earlier.includes(digest)
    ? wasSentBefore || commitTime < present.commitTime
    : wasSentBefore && commitTime <= present.commitTime;
}

export function nextSchema(event: RowEvent, shape: SchemaShape, present: SourceSchema | undefined): SourceSchema {
  const earlier = present ? [...present.earlier, digestOf(present)].slice(-MAX_EARLIER_SCHEMAS) : [];
  return { ...shape, order: sendOrderOf(event), commitTime: commitTimeOf(event), earlier };
}
