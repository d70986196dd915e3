import pg from 'pg';
import { until } from '../faults/until.js';
import type { Postgres } from '../stack/index.js';
import type { Statement } from './writes.js';

const STATEMENT_TIMEOUT_MS = 60_000;

/** The parts of pg's connection that its types leave out. */
interface CopyConnection {
  sendCopyFromChunk(chunk: Buffer): void;
  endCopyFrom(): void;
}

export async function connect({ host, port }: Postgres, user: string, database: string): Promise<pg.Client> {
  const client = new pg.Client({ host, port, user, database, statement_timeout: STATEMENT_TIMEOUT_MS });
  // A lost connection fails the next query.
  client.on('error', () => {});
  await client.connect();
  return client;
}

export async function asSuperuser<T>(
  postgres: Postgres,
  database: string,
  work: (client: pg.Client) => Promise<T>,
): Promise<T> {
  const client = await connect(postgres, 'postgres', database);
  try {
    return await work(client);
  } finally {
    await client.end();
  }
}

function copyIn(client: pg.Client, sql: string, input: string): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const handleCopyInResponse = (connection: CopyConnection): void => {
      connection.sendCopyFromChunk(Buffer.from(input));
      connection.endCopyFrom();
    };
    client
      .query(Object.assign(new pg.Query(sql), { handleCopyInResponse }))
      .on('end', resolve)
      .on('error', reject);
  });
}

/** Creates the template of every seed's database, and returns the server's major version. */
export function prepareServer(postgres: Postgres): Promise<number> {
  return asSuperuser(postgres, 'postgres', async (client) => {
    await client.query('CREATE DATABASE with_extensions');
    await asSuperuser(postgres, 'with_extensions', (template) =>
      template.query('CREATE EXTENSION citext; CREATE EXTENSION hstore'),
    );
    return Number.parseInt((await client.query('SHOW server_version')).rows[0].server_version, 10);
  });
}

/**
 * One seed's database. The application's role owns it and is exempt from row security. The role with the database's
 * name shares that ownership but not the exemption, and is for a connector that is no superuser.
 */
export class Database {
  private constructor(
    private readonly postgres: Postgres,
    private readonly name: string,
    private readonly application: pg.Client,
    readonly superuser: pg.Client,
  ) {}

  static async create(postgres: Postgres, version: number, name: string): Promise<Database> {
    await asSuperuser(postgres, 'postgres', async (client) => {
      await client.query(
        `CREATE ROLE ${name}_app LOGIN BYPASSRLS; CREATE ROLE ${name} LOGIN REPLICATION IN ROLE ${name}_app`,
      );
      // The other strategy writes the template to the WAL, which every other seed's slot would have to read.
      const strategy = version >= 15 ? 'STRATEGY FILE_COPY' : '';
      await client.query(`CREATE DATABASE ${name} OWNER ${name}_app TEMPLATE with_extensions ${strategy}`);
    });
    const application = await connect(postgres, `${name}_app`, name);
    return new Database(postgres, name, application, await connect(postgres, 'postgres', name));
  }

  run({ sql, input, superuser }: Statement): Promise<unknown> {
    const client = superuser ? this.superuser : this.application;
    return input === undefined ? client.query(sql) : copyIn(client, sql, input);
  }

  hasLockWait(): Promise<boolean> {
    const waits = "SELECT FROM pg_stat_activity WHERE datname = $1 AND wait_event_type = 'Lock'";
    return asSuperuser(
      this.postgres,
      'postgres',
      async (client) => (await client.query(waits, [this.name])).rowCount !== 0,
    );
  }

  async drop(): Promise<void> {
    await Promise.all([this.application.end(), this.superuser.end()]);
    await asSuperuser(this.postgres, 'postgres', async (client) => {
      // A slot stays active for a moment after its worker is gone.
      await until('the database to be dropped', () => client.query(`DROP DATABASE ${this.name} WITH (FORCE)`), 100);
      await client.query(`DROP ROLE ${this.name}, ${this.name}_app`);
    });
  }
}
