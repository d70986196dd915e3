import type { ConnectRecord, Header, Logger, OffsetMap } from 'penstock/api';
import type { ListedTable } from '../db/dialect.js';
import type { Session } from '../db/session.js';
import { adviceFor } from './advice.js';
import { describe, Layout } from './layout.js';
import type { Options } from './options.js';
import type { Row } from './row.js';
import { Scanner } from './scanner.js';
import { qualifiedName } from './tables.js';
import type { Throttle } from './throttle.js';

const NO_HEADERS: readonly Header[] = [];

/** A table, or the query: its names, its present columns, and the records that its rows become. */
export class Subject {
  readonly name: string;
  readonly topic: string;
  /** The partition to store under, then the ones that other versions of the JVM connectors used. */
  readonly partitions: readonly [OffsetMap, ...OffsetMap[]];
  advice: readonly string[] = [];
  private layout: Layout | null = null;

  constructor(
    readonly table: ListedTable | null,
    readonly options: Options,
    private readonly throttle: Throttle,
    private readonly log: Logger,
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

  /** Looks at the columns again. The schemas stay the same objects unless the columns have changed. */
  async open(session: Session): Promise<Scanner> {
    const description = await describe(session, this.table, this.options);
    if (!this.layout || JSON.stringify(description) !== JSON.stringify(this.layout.description)) {
      this.layout = new Layout(description, session.dialect, this.options);
      const advice = adviceFor(this.layout, this.options);
      for (const line of advice) if (!this.advice.includes(line)) this.log.warn(line);
      this.advice = advice;
    }
    return new Scanner(session, this.layout, this.options, this.throttle);
  }

  records(rows: readonly Row[]): ConnectRecord[] {
    const keyShape = this.layout?.recordKey;
    return rows.map((row) => this.record(keyShape ? row.as(keyShape) : null, row));
  }

  tombstones(keys: readonly bigint[]): ConnectRecord[] {
    return keys.map((key) => this.record(this.layout?.recordKey?.fromText(String(key)) ?? null, null));
  }

  private record(key: Row | null, value: Row | null): ConnectRecord {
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
