import type pg from 'pg';
import { step } from '../scripts/stack/progress.js';
import { createTable, insertRows, type Scenario, settle, TRANSACTION_ROWS, writeBacklog } from './workload.js';

/** Rows that any number of runs can read. */
export interface Dataset {
  readonly table: string;
  readonly publication: string;
  readonly rows: number;
  /** Of a stream: a slot just before its backlog. A run reads a copy. */
  readonly slot: string | null;
}

/** Writes each table and backlog once, when it is first needed. */
export class Datasets {
  private readonly written = new Map<string, Dataset>();
  private tables = 0;

  constructor(private readonly database: pg.Client) {}

  async of(
    { phase, transactionRows = TRANSACTION_ROWS }: Pick<Scenario, 'phase' | 'transactionRows'>,
    rows: number,
  ): Promise<Dataset> {
    const what =
      phase === 'snapshot' ? `a table of ${rows} rows` : `a backlog of ${rows} rows, ${transactionRows} a commit`;
    const dataset =
      this.written.get(what) ?? (await step(`Writing ${what}`, () => this.write(phase, rows, transactionRows)));
    this.written.set(what, dataset);
    return dataset;
  }

  private async write(phase: Scenario['phase'], rows: number, transactionRows: number): Promise<Dataset> {
    const { database } = this;
    // Names are part of every record, so all have one length.
    const name = `orders_${String(++this.tables).padStart(2, '0')}`;
    const table = `public.${name}`;
    await createTable(database, table);
    await database.query(`CREATE PUBLICATION ${name} FOR TABLE ${table}`);
    if (phase === 'snapshot') {
      await insertRows(database, table, 1, rows);
      await settle(database, table);
    } else {
      await database.query("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", [name]);
      await writeBacklog(database, table, rows, transactionRows);
    }
    return { table, publication: name, rows, slot: phase === 'stream' ? name : null };
  }
}

export async function copySlot(database: pg.Client, slot: string, copy: string): Promise<void> {
  await database.query('SELECT pg_copy_logical_replication_slot($1, $2)', [slot, copy]);
}

export const sortedQuery = (table: string): string => `SELECT * FROM ${table} ORDER BY created_at, id`;
