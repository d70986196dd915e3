import type { ConnectRecord, Header, Logger, OffsetMap } from 'penstock/api';
import type { JdbcListedTable } from '../../db/dialect.js';
import type { JdbcSession } from '../../db/session.js';
import type { PollingOptions } from '../config/options.js';
import { qualifiedName } from '../config/table-discovery.js';
import { tableLabel } from './column-roles.js';
import { describe, isResumable, SelectLayout } from './layout.js';
import { PassWatch } from './pass-watch.js';
import type { JdbcRow } from './row.js';
import { type RowThrottle, TableScanner } from './scanner.js';

/** What would make polling this table cheaper or safer. */
function adviceFor(layout: SelectLayout, { settings }: PollingOptions): string[] {
  const { table, indexes } = layout.description;
  const { timestamps, id, order, range, key } = layout.roles;
  const label = tableLabel(table);
  const advice: string[] = [];
  const isIndexed = (name: string): boolean => indexes.some(({ columns }) => columns[0] === name);
  const cursor = timestamps[0] ?? id;
  if (table && table.type !== 'VIEW') {
    if (timestamps.length > 1) {
      advice.push(`Each poll scans all of ${label}, unless it has an index on ${layout.time?.sql}.`);
    } else if (cursor && !isIndexed(cursor.name)) {
      const columns = layout.pollOrder.terms.map(({ sql }) => sql).join(', ');
      advice.push(`No index of ${label} starts with ${cursor.name}, so each poll scans it. Add one on (${columns}).`);
    }
    const leading = order[0] ?? range;
    if (leading && leading !== cursor && !isIndexed(leading.name)) {
      advice.push(`No index of ${label} starts with ${leading.name}, so each page of a pass has to sort it.`);
    }
  }
  if (key.length === 0 && (timestamps.length > 0 || settings.mode === 'xmin')) {
    advice.push(
      `Rows of ${label} have no key, so one that returns to an earlier state within a clock tick is not sent ` +
        'again, and a restart may repeat rows. Set key.columns.',
    );
  }
  if (order.length > 0 && !isResumable(layout.passOrder)) {
    advice.push(`The sorted pass of ${label} is one statement, and starts over if it is interrupted.`);
  }
  if (timestamps.length > 0 && settings['timestamp.delay.interval.ms'] < 0) {
    advice.push('timestamp.delay.interval.ms is negative. If that makes up for a time zone, set db.timezone instead.');
  }
  return advice;
}

const NO_HEADERS: readonly Header[] = [];

/** A table, or the query: its names, its present columns, and the records that its rows become. */
export class PolledTable {
  readonly name: string;
  readonly topic: string;
  /** The partition to store under, then the ones that other versions of the JVM connectors used. */
  readonly partitions: readonly [OffsetMap, ...OffsetMap[]];
  advice: readonly string[] = [];
  readonly watch = new PassWatch();
  private layout: SelectLayout | null = null;

  constructor(
    readonly table: JdbcListedTable | null,
    readonly options: PollingOptions,
    private readonly throttle: RowThrottle,
    private readonly log: Logger,
    readonly tableCount: () => number = () => 1,
  ) {
    this.name = table ? qualifiedName(table) : 'query';
    this.topic = options.settings['topic.prefix'] + (table?.name ?? '');
    this.partitions = table
      ? [
          { protocol: '1', table: this.name },
          { protocol: '1', table: `${table.catalog}.${this.name}` },
          { table: table.name },
        ]
      : [{ query: 'query' }];
  }

  /** Looks up the columns again. The schemas stay the same objects unless the columns have changed. */
  async open(session: JdbcSession): Promise<TableScanner> {
    this.watch.noteOpening();
    const description = await describe(session, this.table, this.options);
    if (!this.layout || JSON.stringify(description) !== JSON.stringify(this.layout.description)) {
      this.layout = new SelectLayout(description, session.dialect, this.options);
      const advice = adviceFor(this.layout, this.options);
      for (const line of advice) if (!this.advice.includes(line)) this.log.warn(line);
      this.advice = advice;
    }
    this.watch.noteOpened();
    return new TableScanner(session, this.layout, this.options, this.throttle, this.watch);
  }

  records(rows: readonly JdbcRow[]): ConnectRecord[] {
    const keyFormat = this.layout?.recordKey;
    return rows.map((row) => this.record(keyFormat ? row.as(keyFormat) : null, row));
  }

  /** Each key is given as the text of its columns. */
  tombstones(keys: readonly (readonly (Buffer | null)[])[]): ConnectRecord[] {
    return keys.map((key) => this.record(this.layout?.recordKey?.fromCells(key) ?? null, null));
  }

  private record(key: JdbcRow | null, value: JdbcRow | null): ConnectRecord {
    return {
      topic: this.topic,
      partition: null,
      timestamp: null,
      keySchema: key?.schema ?? null,
      key,
      valueSchema: value?.schema ?? null,
      value,
      headers: NO_HEADERS,
    };
  }
}
