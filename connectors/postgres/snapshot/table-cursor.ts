import { Condition, ConnectError } from 'penstock/api';
import pg from 'pg';
import Cursor from 'pg-cursor';
import { qualifiedName } from '../config/filters.js';
import { readDataRow, type Tuple } from '../protocol/tuple.js';
import type { Connection } from '../server/connection.js';
import { DATA_ROW, onRowDescription, type Tap, tapMessages } from '../server/pg-internals.js';
import { emitUtf8 } from '../types/codec.js';
import { rootType } from '../types/mapping.js';
import type { TableScan } from './plan.js';

const { INT2, INT4, INT8 } = pg.types.builtins;
const INTEGERS_BY_WIDTH: readonly number[] = [INT2, INT4, INT8];

function fits(resultOid: number, columnOid: number): boolean {
  const width = INTEGERS_BY_WIDTH.indexOf(resultOid);
  return resultOid === columnOid || (width >= 0 && width < INTEGERS_BY_WIDTH.indexOf(columnOid));
}

/** A select override can return anything, and the codecs trust their input. */
function checkResult({ table, mapping }: TableScan, fields: readonly pg.FieldDef[]): void {
  const refuse = (fault: string): ConnectError =>
    new ConnectError(`The SELECT for ${qualifiedName(table)} in snapshot.select.statement.overrides ${fault}.`);
  const stranger = fields.find((field) => !table.columns.some((column) => column.name === field.name));
  if (stranger) throw refuse(`returns ${stranger.name}, which is not a column of the table. Remove or rename it`);
  for (const mapped of [...mapping.key, ...mapping.value]) {
    const { name, type } = mapped.column;
    const field = fields.find((candidate) => candidate.name === name);
    if (!field && mapping.key.includes(mapped)) throw refuse(`lacks the key column ${name}. Add it`);
    if (field && mapped.codec.emit !== emitUtf8 && !fits(field.dataTypeID, rootType(type).oid)) {
      throw refuse(`returns ${name} as another type than the table's. Cast it to ${type.sql}`);
    }
  }
}

/**
 * One table's rows, as bytes. The cursor is asked for all of them at once, so Postgres never waits for a round trip:
 * it is held back by the socket, which pauses while the queue is full.
 */
export class TableCursor {
  private readonly changed = new Condition();
  private readonly tap: Tap;
  private fields: readonly pg.FieldDef[] = [];
  private outcome: 'running' | 'finished' | Error = 'running';

  constructor(
    connection: Connection,
    private readonly scan: TableScan,
  ) {
    const { client } = connection;
    this.tap = tapMessages(client, DATA_ROW, () => this.changed.notify());
    onRowDescription(client, (fields) => {
      this.fields = fields;
    });
    const everyRow = client.query(new Cursor(scan.sql)).read(0);
    connection.track(`read ${qualifiedName(scan.table)}`, everyRow).then(
      () => this.end('finished'),
      (error: Error) => this.end(error),
    );
  }

  /** The names of the cells. Only once a row has come. */
  cellNames(): string[] {
    checkResult(this.scan, this.fields);
    return this.fields.map((field) => field.name);
  }

  /** Resolves to whether there is another row. After false, the connection is free again. */
  async hasRows(signal: AbortSignal): Promise<boolean> {
    const { queue } = this.tap;
    await this.changed.until(() => !queue.isEmpty || this.outcome !== 'running', signal);
    if (this.outcome instanceof Error) throw this.outcome;
    if (!queue.isEmpty) return true;
    this.tap.remove();
    return false;
  }

  /** Null when no row is waiting. */
  next(): Tuple | null {
    const { queue } = this.tap;
    return queue.next() ? readDataRow(queue.bytes, queue.start, queue.end) : null;
  }

  /** The size of the row that `next` returned last. */
  get rowBytes(): number {
    return this.tap.queue.end - this.tap.queue.start;
  }

  abandon(): void {
    this.tap.discard();
  }

  private end(outcome: 'finished' | Error): void {
    this.outcome = outcome;
    this.changed.notify();
  }
}
