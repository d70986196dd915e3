import type {
  ConnectorContext,
  LiveColumn,
  LiveRow,
  LiveSource,
  LiveTable,
  RowKey,
  SampleRow,
  ValueKind,
} from 'penstock/api';
import { jdbcError } from '../common/error-codes.js';
import type { JdbcColumn, JdbcColumnKind } from '../db/dialect.js';
import type { JdbcSession } from '../db/session.js';
import { connect } from '../drivers/connect.js';
import type { PollingOptions } from './config/options.js';
import { discover } from './config/table-discovery.js';
import { lookUpKeys } from './scan/key-lookup.js';
import type { SelectLayout } from './scan/layout.js';
import { PolledTable } from './scan/polled-table.js';
import type { JdbcRow } from './scan/row.js';
import { RowThrottle, SESSION_IDLE, type TableScanner } from './scan/scanner.js';

const SAMPLE_ROWS = 3;

/** For each kind of column, how its text is compared, and a text for the sample row of an empty table. */
const KINDS: Readonly<Record<JdbcColumnKind, readonly [ValueKind, string]>> = {
  int8: ['integer', '0'],
  int16: ['integer', '0'],
  int32: ['integer', '0'],
  int64: ['integer', '0'],
  uint64: ['integer', '0'],
  float32: ['float32', '0'],
  float64: ['float64', '0'],
  decimal: ['decimal', '0'],
  money: ['other', '0'],
  date: ['date', '1970-01-01'],
  year: ['other', '1970'],
  time: ['time', '00:00:00'],
  zonedTime: ['time', '00:00:00+00'],
  datetime: ['timestamp', '1970-01-01 00:00:00'],
  instant: ['instant', '1970-01-01 00:00:00'],
  rawBits: ['other', '\0'],
  textBits: ['other', '0'],
  rawBytes: ['rawBytes', ''],
  hexBytes: ['hexBytes', '\\x'],
  boolean: ['boolean', '0'],
  text: ['text', ''],
};

function columnOf(column: JdbcColumn, cell: number, { isPostgres }: PollingOptions): LiveColumn {
  const { name, type, kind } = column;
  // MySQL sends a BIT(1) as a byte.
  const isBit = kind === 'boolean' && !isPostgres && /^bit/i.test(type);
  const own = isBit ? 'other' : isPostgres && type === 'character' ? 'paddedText' : KINDS[kind][0];
  return {
    name,
    kind: own,
    isArray: false,
    type: `${isPostgres ? 'postgres' : 'mysql'} ${type}`,
    field: name,
    cell,
    isMasked: false,
  };
}

function caveatsOf({ settings, reconciles }: PollingOptions): string[] {
  if (reconciles) return [];
  const caveats = ['Polling sends no deletes, unless reconcile.interval.ms is set.'];
  if (settings.mode === 'incrementing') caveats.push('With mode=incrementing, no updates are sent.');
  if (settings.mode.startsWith('timestamp')) {
    caveats.push(
      'An update is sent only if it gives its row a new timestamp, and one that commits late may still be to come.',
    );
  }
  return caveats;
}

async function firstRows(scanner: TableScanner): Promise<JdbcRow[]> {
  const { session, layout } = scanner;
  const statement = session.stream(
    `${scanner.sql(layout.selectList, [])} LIMIT ${SAMPLE_ROWS}`,
    layout.value.makeRow,
    SAMPLE_ROWS,
  );
  const rows: JdbcRow[] = [];
  for (let batch = await statement.next(); batch; batch = await statement.next()) rows.push(...batch);
  return rows;
}

async function describe(polled: PolledTable, scanner: TableScanner): Promise<LiveTable> {
  const { options } = polled;
  const { roles, value, recordKey } = scanner.layout;
  const rows = await firstRows(scanner);
  const [first = value.fromCells(roles.sent.map(({ kind }) => Buffer.from(KINDS[kind][1]))), ...others] = rows;
  const sample = (row: JdbcRow): SampleRow => {
    const [read] = polled.records([row]) as [SampleRow['read']];
    return {
      read,
      writes: [],
      partialUpdate: read,
      removal: recordKey ? [{ ...read, valueSchema: null, value: null }] : [],
    };
  };
  const columns = roles.sent.map((column, index) => columnOf(column, value.cellIndexes[index] as number, options));
  const key = roles.key.flatMap(({ name }) => columns.filter((column) => column.name === name));
  return {
    name: polled.name,
    samples: [sample(first), ...others.map(sample)],
    isSorted: false,
    caveats: caveatsOf(options),
    layout: {
      columns,
      key: key.length === roles.key.length ? key : [],
      isEmpty: rows.length === 0,
      estimatedRows: null,
      resendsDeletes: recordKey !== null,
      resendsWithTruncate: false,
    },
  };
}

function liveRows(polled: PolledTable, rows: readonly JdbcRow[]): LiveRow[] {
  return polled.records(rows).map((record, index) => ({ record, rank: 0, cells: rows[index] }));
}

class PolledDatabase implements LiveSource {
  readonly skipsVersions = true;
  readonly tables: LiveTable[] = [];
  private readonly described = new Map<LiveTable, { readonly polled: PolledTable; readonly layout: SelectLayout }>();
  private session: JdbcSession | null = null;

  constructor(
    private readonly options: PollingOptions,
    private readonly context: ConnectorContext,
  ) {}

  async open(): Promise<void> {
    const { options } = this;
    const { signal, log } = this.context;
    const session = await this.currentSession();
    const throttle = new RowThrottle(options.settings['poll.max.rows.per.second'], signal);
    for (const table of options.query ? [null] : (await discover(session, options)).tables) {
      const polled = new PolledTable(table, options, throttle, { ...log, warn: log.debug });
      const scanner = await polled.open(session);
      const live = await describe(polled, scanner);
      this.tables.push(live);
      this.described.set(live, { polled, layout: scanner.layout });
    }
  }

  async *read(tables: readonly LiveTable[]): AsyncGenerator<{ table: LiveTable; rows: LiveRow[] }> {
    for (const table of tables) {
      const { polled, scanner } = await this.scannerOf(table);
      const { key } = scanner.layout;
      // The key's order is the one in which a row that is written meanwhile keeps its place.
      const order = { terms: key.every(({ column }) => column.pageable) ? key : [], unique: true };
      for await (const chunk of scanner.scan({ where: [], order })) {
        if (chunk !== SESSION_IDLE) yield { table, rows: liveRows(polled, chunk.rows) };
      }
    }
  }

  async find(table: LiveTable, keys: readonly RowKey[]): Promise<LiveRow[]> {
    const { polled, scanner } = await this.scannerOf(table);
    return liveRows(polled, await lookUpKeys(scanner, keys));
  }

  /** A table's offset does not say when it was last polled. */
  async isDelivered(): Promise<boolean> {
    return false;
  }

  async close(): Promise<void> {
    await this.session?.close();
  }

  private async scannerOf(table: LiveTable): Promise<{ polled: PolledTable; scanner: TableScanner }> {
    const { polled, layout } = this.described.get(table) as { polled: PolledTable; layout: SelectLayout };
    const scanner = await polled.open(await this.currentSession());
    if (scanner.layout === layout) return { polled, scanner };
    throw jdbcError.JDBC_COLUMNS_CHANGED(`The columns of ${table.name} changed during the comparison. Run it again.`);
  }

  private async currentSession(): Promise<JdbcSession> {
    if (this.session?.isReady) return this.session;
    await this.close();
    this.session = await connect(this.options.endpoint, this.context.signal);
    return this.session;
  }
}

export async function openLiveSource(options: PollingOptions, context: ConnectorContext): Promise<LiveSource> {
  const database = new PolledDatabase(options, context);
  try {
    await database.open();
    return database;
  } catch (error) {
    await database.close();
    throw error;
  }
}
