import { createHash } from 'node:crypto';
import { jdbcError } from '../../common/error-codes.js';
import type { JdbcTableName } from '../../db/dialect.js';
import { qualified, type Statement, type TargetDatabase, withSql } from '../targets/target.js';
import { decodeState, encodeState, type PartitionState, type TableState } from './state.js';

/** Together these fit one index of MySQL's. */
const GROUP_LENGTH = 300;
const NAME_LENGTH = 300;
/** The partition number of a row that is about a table. */
const TABLE_ROW = -1;
const KEY = 'consumer_group, name, kafka_partition';
const COLUMNS = `${KEY}, next_offset, owner, revision, state`;

export interface StoredPartition {
  readonly topic: string;
  readonly partition: number;
  readonly next: bigint;
  readonly state: PartitionState;
}

export interface StoredTable {
  /** Counts the changes to the state. It is 0 if none is stored. */
  readonly revision: number;
  readonly state: TableState;
}

export const NEW_TABLE: StoredTable = { revision: 0, state: { sources: [] } };

const createSql = (target: TargetDatabase, sql: string): string =>
  `CREATE TABLE IF NOT EXISTS ${sql} (consumer_group varchar(${GROUP_LENGTH}) NOT NULL, name varchar(${NAME_LENGTH}) NOT NULL, ` +
  'kafka_partition integer NOT NULL, next_offset bigint, owner varchar(36), revision bigint, ' +
  `state ${target.syntax.longText} NOT NULL, PRIMARY KEY (${KEY}))${target.syntax.tableOptions}`;

/** Where the table is, or is to be created. Throws if the role can neither use nor create it. Changes nothing. */
export async function locateOffsetsTable(
  target: TargetDatabase,
  given: JdbcTableName,
): Promise<{ sql: string; exists: boolean }> {
  const without = 'With offsets.table.name=none it does without, but a record may then take effect twice.';
  const schema = given.schema || target.defaultSchema;
  if (!schema) {
    throw jdbcError.JDBC_OFFSETS_TABLE_DENIED(
      `The sink stores its offsets in a table, and the connection has no default schema or database. ${without} ` +
        'Otherwise write offsets.table.name as schema.table.',
    );
  }
  let sql = qualified(target.session, { ...given, schema });
  try {
    const found = await target.describe(given);
    sql = found?.sql ?? sql;
    if (await target.mayUse(found ?? { ...given, schema }, found !== null, createSql(target, sql)))
      return { sql, exists: found !== null };
  } catch (error) {
    if (target.failureKind(error) !== 'denied') throw error;
  }
  throw withSql(
    jdbcError.JDBC_OFFSETS_TABLE_DENIED,
    `The sink stores its offsets in ${sql}, which its role may not create or use. ${without} Otherwise run:`,
    `${createSql(target, sql)};\nGRANT SELECT, INSERT, UPDATE ON ${sql} TO ${target.role}`,
  );
}

/** One consumer group's rows in the offsets table. */
export class OffsetsTable {
  private readonly group: string;
  private readonly ofGroup: string;

  /** Creates the table if it is missing. */
  static async open(target: TargetDatabase, given: JdbcTableName, consumerGroup: string): Promise<OffsetsTable> {
    const { sql, exists } = await locateOffsetsTable(target, given);
    // Postgres can fail one of two sessions that create a table at once, even with IF NOT EXISTS.
    if (!exists) await target.exclusively(sql, () => target.session.query(createSql(target, sql)));
    return new OffsetsTable(target, sql, consumerGroup);
  }

  /** Null if the table is missing. */
  static async find(target: TargetDatabase, given: JdbcTableName, consumerGroup: string): Promise<OffsetsTable | null> {
    const found = await target.describe(given);
    return found && new OffsetsTable(target, found.sql, consumerGroup);
  }

  private constructor(
    private readonly target: TargetDatabase,
    readonly sql: string,
    consumerGroup: string,
  ) {
    const isShort = consumerGroup.length <= GROUP_LENGTH;
    this.group = target.literal(isShort ? consumerGroup : createHash('sha256').update(consumerGroup).digest('hex'));
    this.ofGroup = `consumer_group = ${this.group}`;
  }

  /** From here on, a transaction of any earlier owner fails. One that is under way is waited for. */
  claim(partitions: readonly StoredPartition[], owner: string): Statement {
    const { literal, syntax } = this.target;
    const empty = literal(encodeState({ tables: {} }));
    const rows = partitions.map(
      ({ topic, partition }) =>
        `(${this.group}, ${literal(topic)}, ${partition}, 0, ${literal(owner)}, NULL, ${empty})`,
    );
    return {
      sql: `INSERT INTO ${this.sql} (${COLUMNS}) VALUES ${rows.join(', ')} ${syntax.onConflict(KEY, ['owner'])}`,
    };
  }

  /** Of all topics, unless one is given. */
  async readPartitions(topic?: string): Promise<(StoredPartition & { readonly owner: string })[]> {
    const ofTopic = topic === undefined ? '' : ` AND name = ${this.target.literal(topic)}`;
    const rows = await this.target.session.query(
      `SELECT name, kafka_partition, next_offset, owner, state FROM ${this.sql} WHERE ${this.ofGroup} AND kafka_partition >= 0${ofTopic}`,
    );
    return rows.map(([name, partition, next, owner, state]) => ({
      topic: name ?? '',
      partition: Number(partition),
      next: BigInt(next ?? 0),
      owner: owner ?? '',
      state: decodeState(state ?? ''),
    }));
  }

  /**
   * Fails its transaction unless each partition still has this owner, and the offset that it was read with. That offset
   * has gone back if the destination has lost transactions, as in a failover.
   */
  move(
    moves: readonly (readonly [from: StoredPartition, to: Omit<StoredPartition, 'topic' | 'partition'>])[],
    owner: string,
  ): Statement {
    const { literal, syntax } = this.target;
    const is = ({ topic, partition }: StoredPartition): string =>
      `name = ${literal(topic)} AND kafka_partition = ${partition}`;
    const offsets = moves.map(([from, { next }]) => `WHEN ${is(from)} THEN ${next}`);
    const states = moves.map(([from, { state }]) => `WHEN ${is(from)} THEN ${literal(encodeState(state))}`);
    const rows = moves.map(([from]) => `${this.ofGroup} AND ${is(from)} AND next_offset = ${from.next}`);
    const sql =
      `UPDATE ${this.sql}${syntax.byPrimaryKey} SET next_offset = CASE ${offsets.join(' ')} END, ` +
      `state = CASE ${states.join(' ')} END WHERE owner = ${literal(owner)} AND (${rows.join(' OR ')})`;
    return { sql, expects: { rows: moves.length, otherwise: 'stale' } };
  }

  async readTable(id: string): Promise<StoredTable> {
    return (await this.readTables([id])).get(id) ?? NEW_TABLE;
  }

  /** Of all tables, unless some are given. */
  async readTables(ids?: readonly string[]): Promise<Map<string, StoredTable>> {
    const named = ids ? ` AND name IN (${ids.map(this.target.literal).join(', ')})` : '';
    const where = `${this.ofGroup} AND kafka_partition = ${TABLE_ROW}${named}`;
    const rows = await this.target.session.query(`SELECT name, revision, state FROM ${this.sql} WHERE ${where}`);
    return new Map(
      rows.map(([id, revision, state]) => [id ?? '', { revision: Number(revision), state: decodeState(state ?? '') }]),
    );
  }

  /** A text that changes whenever the state of any table does. */
  async tablesVersion(): Promise<string> {
    const sql = `SELECT count(*), sum(revision) FROM ${this.sql} WHERE ${this.ofGroup} AND kafka_partition = ${TABLE_ROW}`;
    return (await this.target.session.first(sql)).join();
  }

  /** Call it inside the target's `exclusively`. */
  saveTable(id: string, { revision, state }: StoredTable): Statement {
    const { literal, syntax } = this.target;
    const row = `(${this.group}, ${literal(id)}, ${TABLE_ROW}, NULL, NULL, ${revision}, ${literal(encodeState(state))})`;
    return {
      sql: `INSERT INTO ${this.sql} (${COLUMNS}) VALUES ${row} ${syntax.onConflict(KEY, ['revision', 'state'])}`,
    };
  }

  /** Fails its transaction if the table's state has changed, and otherwise keeps it from changing until the end. */
  holdTable(id: string, revision: number): Statement[] {
    const sql = `SELECT 1 FROM ${this.sql} WHERE ${this.isTable(id)} AND revision = ${revision}${this.target.syntax.shareLock}`;
    return [...this.target.shareLock(id), { sql, expects: { rows: 1, otherwise: 'stale' } }];
  }

  /** For a person to run. */
  forgetTableSql(id: string): string {
    return `DELETE FROM ${this.sql} WHERE ${this.isTable(id)}`;
  }

  /** For a person to run. */
  moveTableSql(id: string, newId: string): string {
    return `${this.forgetTableSql(newId)};\nUPDATE ${this.sql} SET name = ${this.target.literal(newId)} WHERE ${this.isTable(id)}`;
  }

  private isTable(id: string): string {
    return `${this.ofGroup} AND name = ${this.target.literal(id)} AND kafka_partition = ${TABLE_ROW}`;
  }
}
