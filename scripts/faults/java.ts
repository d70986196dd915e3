// A Java source and a Java sink. Their code is in the folder `plugins`.
import { cp, readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type pg from 'pg';
import { cached } from '../stack/cache.js';
import type { ConnectorConfig } from '../stack/connectors.js';
import { compilePlugins, debeziumPluginPath, type Postgres } from '../stack/index.js';
import { CACHE_ROOT, PROJECT_ROOT } from '../stack/paths.js';
import { quote } from './history.js';
import { highestIn, jdbcUrl, NumberedSource, type Pipeline } from './pipelines.js';
import type { NumberedTable } from './tables.js';

/** The two connectors, in one folder with the Postgres driver. */
export async function faultPluginPath(): Promise<string> {
  const own = await compilePlugins(join(PROJECT_ROOT, 'scripts/faults/plugins'));
  const libs = join(await debeziumPluginPath(), 'lib');
  const driver = (await readdir(libs)).find((jar) => jar.startsWith('postgresql-')) as string;
  return cached(CACHE_ROOT, `${basename(dirname(own))}-with-driver`, async (directory) => {
    await cp(own, join(directory, 'faults'), { recursive: true });
    await cp(join(libs, driver), join(directory, 'faults', driver));
  });
}

const urlOf = (postgres: Postgres): string => `${jdbcUrl(postgres)}?user=postgres`;

/** Polls its rows. */
export class JavaSource extends NumberedSource {
  readonly topic: string;
  readonly config: ConnectorConfig;

  constructor(name: string, table: NumberedTable, postgres: Postgres, mayRepeat: boolean) {
    super(name, table, mayRepeat);
    this.topic = name;
    this.config = { 'connector.class': 'faults.NumberedSource', url: urlOf(postgres), table: table.name, topic: name };
  }
}

/** Writes a `JavaSource`'s rows only when it is flushed. It may write a row twice, and must write each. */
export class JavaSink implements Pipeline {
  readonly config: ConnectorConfig;
  readonly table: NumberedTable;

  constructor(
    readonly name: string,
    source: JavaSource,
    private readonly pool: pg.Pool,
    postgres: Postgres,
  ) {
    this.table = source.table;
    this.config = {
      'connector.class': 'faults.BufferingSink',
      'tasks.max': '2',
      topics: source.topic,
      url: urlOf(postgres),
      table: name,
    };
  }

  async createTable(): Promise<void> {
    await this.pool.query(`CREATE TABLE ${this.name} (n int); CREATE INDEX ON ${this.name} (n)`);
  }

  newest(): Promise<number> {
    return highestIn(this.pool, this.name);
  }

  async violations(): Promise<string[]> {
    const text = `SELECT n FROM ${this.table.name} EXCEPT SELECT n FROM ${this.name} ORDER BY n`;
    return quote((await this.pool.query<[number]>({ text, rowMode: 'array' })).rows.flat(), 'rows were lost');
  }
}
