import pg from 'pg';
import Cursor from 'pg-cursor';
import { BACKLOG_REST_MS, WAL_DATA, WAL_DATA_HEADER_LENGTH } from '../connectors/postgres/stream/replication-stream.js';
import { COPY_DATA, DATA_ROW, destroySocket, tapMessages } from '../connectors/postgres-client/pg-internals.js';
import { abortable } from '../src/support/waiting.js';
import { type Dataset, sortedQuery } from './datasets.js';
import type { Rig } from './trial.js';

const INSERT = 'I'.charCodeAt(0);

async function request(client: pg.Client, { table, publication, slot }: Dataset): Promise<unknown> {
  if (!slot) return client.query(new Cursor(sortedQuery(table))).read(0);
  const copy = `ceiling_${Date.now()}`;
  await client.query(`DO $$ BEGIN PERFORM pg_copy_logical_replication_slot('${slot}', '${copy}', true); END $$`);
  return client.query(
    `START_REPLICATION SLOT ${copy} LOGICAL 0/0 (proto_version '1', publication_names '${publication}')`,
  );
}

/** The rows a second that Postgres gives a reader that counts them and throws them away, over a whole run. */
export async function postgresCeiling({ postgres, signal }: Rig, dataset: Dataset): Promise<number> {
  const client = new pg.Client(dataset.slot ? `${postgres.url}?replication=database` : postgres.url);
  await client.on('error', () => {}).connect();
  const began = performance.now();
  let rows = 0;
  let isRestDue = false;
  const allRead = new Promise<void>((resolve, reject) => {
    const { queue, rest } = tapMessages(client, dataset.slot ? COPY_DATA : DATA_ROW, () => {
      while (queue.next()) {
        const { bytes, start } = queue;
        if (!dataset.slot || (bytes[start] === WAL_DATA && bytes[start + WAL_DATA_HEADER_LENGTH] === INSERT)) rows++;
      }
      if (rows >= dataset.rows) resolve();
      // Like the connector, and for its reason: Postgres is slower with a reader that never rests.
      if (!dataset.slot || isRestDue) return;
      isRestDue = true;
      setImmediate(() => {
        isRestDue = false;
        rest(BACKLOG_REST_MS);
      });
    });
    request(client, dataset).then(() => reject(new Error(`Postgres gave ${rows} of ${dataset.rows} rows.`)), reject);
  });
  await abortable(allRead, signal).finally(() => destroySocket(client));
  return (1000 * rows) / (performance.now() - began);
}
