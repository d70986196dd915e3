import type { Options } from './config/options.js';
import type { Change } from './layout.js';
import type { Cells, Shape } from './targets/target.js';

const BATCH_CHARACTERS = 1_000_000;

/** The rows of one statement. */
export interface Batch {
  readonly shape: Shape;
  readonly rows: Cells[];
  characters: number;
}

const comparesExactly = ({ keys }: Shape): boolean => keys.length > 0 && keys.every((key) => key.comparesExactly);

function haveSameKey(one: Shape, other: Shape): boolean {
  return (
    one.table.sql === other.table.sql &&
    one.keys.length === other.keys.length &&
    one.keys.every(({ name }, index) => name === other.keys[index]?.name)
  );
}

/** Where the server may take different texts for one key, likely twins are given one id. */
function idOf({ shape, cells }: Change, isExact: boolean): string {
  const id = shape.keys.length === 1 ? (cells[0] as string) : cells.slice(0, shape.keys.length).join('\0');
  return isExact
    ? id
    : id
        .normalize('NFKD')
        .replace(/[\p{M} ]/gu, '')
        .toUpperCase();
}

/**
 * Groups changes into statements without changing what they come to. Consecutive changes to different rows of one table
 * are a run, in which writes go before deletes. Runs keep their order, and so each key and each table does.
 */
export function batchesOf(changes: readonly Change[], options: Pick<Options, 'reduces' | 'statementRows'>): Batch[] {
  const batches: Batch[] = [];
  const run = new Map<Shape, Batch>();
  /** Each key's place in its batch. */
  const places = new Map<string, number>();
  const owners = new Map<string, Batch>();
  let last: Shape | undefined;
  let isExact = false;

  const endRun = (): void => {
    for (const batch of run.values()) if (batch.shape.action !== 'delete') batches.push(batch);
    for (const batch of run.values()) if (batch.shape.action === 'delete') batches.push(batch);
    run.clear();
    places.clear();
    owners.clear();
  };

  for (const change of changes) {
    const { shape, cells } = change;
    if (shape !== last) {
      if (!isExact || !last || !haveSameKey(last, shape)) endRun();
      isExact = comparesExactly(shape);
      last = shape;
    }
    const id = shape.keys.length > 0 ? idOf(change, isExact) : null;
    const owner = id === null ? undefined : owners.get(id);
    let batch = run.get(shape);
    let characters = 0;
    for (const cell of cells) characters += cell?.length ?? 0;

    if (owner && owner === batch && isExact && options.reduces && shape.action !== 'insert') {
      owner.rows[places.get(id as string) as number] = cells;
      owner.characters += characters;
      continue;
    }
    const isFull = batch && (batch.rows.length >= options.statementRows || batch.characters > BATCH_CHARACTERS);
    // A delete event and its tombstone may share a statement.
    if (isFull || (owner && !(owner === batch && shape.action === 'delete'))) {
      endRun();
      batch = undefined;
    }
    if (!batch) {
      batch = { shape, rows: [], characters: 0 };
      run.set(shape, batch);
    }
    if (id !== null) owners.set(id, batch);
    if (id !== null && options.reduces) places.set(id, batch.rows.length);
    batch.rows.push(cells);
    batch.characters += characters;
  }
  endRun();
  return batches;
}
