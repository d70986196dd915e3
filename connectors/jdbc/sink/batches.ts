import type { JdbcSinkOptions } from './config/options.js';
import type { ShapedRow } from './row-mapping.js';
import type { RowCells, StatementShape } from './targets/target.js';

const BATCH_CHARACTERS = 1_000_000;

/** The rows of one statement. */
interface StatementBatch {
  readonly shape: StatementShape;
  readonly rows: RowCells[];
  characters: number;
}

const comparesExactly = ({ keys }: StatementShape): boolean =>
  keys.length > 0 && keys.every((key) => key.comparesExactly);

function haveSameKey(one: StatementShape, other: StatementShape): boolean {
  return (
    one.table.sql === other.table.sql &&
    one.keys.length === other.keys.length &&
    one.keys.every(({ name }, index) => name === other.keys[index]?.name)
  );
}

/**
 * Where the server may treat different texts as one key, such as by ignoring case, texts that are likely to be equal
 * get one id.
 */
function idOf({ shape, cells }: ShapedRow, isExact: boolean): string {
  const id = shape.keys.length === 1 ? (cells[0] as string) : cells.slice(0, shape.keys.length).join('\0');
  return isExact
    ? id
    : id
        .normalize('NFKD')
        .replace(/[\p{M} ]/gu, '')
        .toUpperCase();
}

const isOfKeylessTable = ({ keys, isChangeEvent }: StatementShape): boolean => keys.length === 0 && isChangeEvent;

/**
 * Reorders each stretch of changes to one table with no key, so that it takes two statements and not two for each
 * update. A row that is inserted and removed again is left out, and the other removals go first.
 */
function netted(changes: readonly ShapedRow[]): readonly ShapedRow[] {
  if (!changes.some(({ shape }) => shape.action === 'remove')) return changes;
  const result: ShapedRow[] = [];
  const inserts = new Map<string, ShapedRow[]>();
  let last: StatementShape | undefined;
  const endStretch = (): void => {
    for (const copies of inserts.values()) for (const insert of copies) result.push(insert);
    inserts.clear();
  };
  for (const change of changes) {
    const { shape, cells } = change;
    if (last?.table !== shape.table || last.columns.length !== shape.columns.length) endStretch();
    last = shape;
    const id = isOfKeylessTable(shape) && !shape.isPartial ? JSON.stringify(cells) : null;
    if (id === null) endStretch();
    const copies = id === null ? [] : (inserts.get(id) ?? []);
    if (id !== null && shape.action === 'insert') {
      copies.push(change);
      inserts.set(id, copies);
    } else if (!copies.pop()) {
      result.push(change);
    }
  }
  endStretch();
  return result;
}

/**
 * Groups changes into statements without changing their outcome. A run is a stretch of consecutive changes to different
 * rows of one table. Within a run, writes go before deletes. Runs keep their order, so the changes to each key and each
 * table keep theirs.
 */
export function batchesOf(
  changes: readonly ShapedRow[],
  options: Pick<JdbcSinkOptions, 'reduces' | 'statementRows'>,
): StatementBatch[] {
  const batches: StatementBatch[] = [];
  const run = new Map<StatementShape, StatementBatch>();
  /** The index of each key's row in its batch. */
  const rowIndexes = new Map<string, number>();
  const batchByKey = new Map<string, StatementBatch>();
  let last: StatementShape | undefined;
  let isExact = false;

  const endRun = (): void => {
    for (const batch of run.values()) if (batch.shape.action !== 'delete') batches.push(batch);
    for (const batch of run.values()) if (batch.shape.action === 'delete') batches.push(batch);
    run.clear();
    rowIndexes.clear();
    batchByKey.clear();
  };

  for (const change of netted(changes)) {
    const { shape, cells } = change;
    if (shape !== last) {
      if (!isExact || !last || !haveSameKey(last, shape)) endRun();
      isExact = comparesExactly(shape);
      last = shape;
    }
    const id = shape.keys.length > 0 ? idOf(change, isExact) : null;
    const sameKeyBatch = id === null ? undefined : batchByKey.get(id);
    let batch = run.get(shape);
    let characters = 0;
    for (const cell of cells) characters += cell?.length ?? 0;

    if (sameKeyBatch && sameKeyBatch === batch && isExact && options.reduces && shape.action !== 'insert') {
      sameKeyBatch.rows[rowIndexes.get(id as string) as number] = cells;
      sameKeyBatch.characters += characters;
      continue;
    }
    const isFull = batch && (batch.rows.length >= options.statementRows || batch.characters > BATCH_CHARACTERS);
    // A delete event and its tombstone may share a statement.
    if (isFull || (sameKeyBatch && !(sameKeyBatch === batch && shape.action === 'delete'))) {
      endRun();
      batch = undefined;
    }
    if (!batch) {
      batch = { shape, rows: [], characters: 0 };
      run.set(shape, batch);
    }
    if (id !== null) batchByKey.set(id, batch);
    if (id !== null && options.reduces) rowIndexes.set(id, batch.rows.length);
    batch.rows.push(cells);
    batch.characters += characters;
  }
  endRun();
  return batches;
}
