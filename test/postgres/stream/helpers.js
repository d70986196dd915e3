import assert from 'node:assert/strict';
import { after, before } from 'node:test';
import { startPostgres } from '#scripts/stack/index.js';
import { eventually } from '../../support/servers.js';
import { fence, setUp, slotOf } from '../support.js';

export const TABLE = 'CREATE TABLE t (id int PRIMARY KEY, v text);';

/** A started connector that takes no snapshot. */
export async function streaming(t, sql, config, options) {
  const { db, source } = await setUp(t, sql, { 'snapshot.mode': 'no_data', ...config }, options);
  await source.start();
  await source.until(() => source.offset);
  return { db, source };
}

/** A record in a few characters, such as `c1` for the insert of id 1 and `-1` for its tombstone. */
export function brief({ key, value }) {
  if (value?.status) return value.status;
  return `${value === null ? '-' : value.op}${key ? Object.values(key).join() : ''}`;
}

/** Every record that is not yet taken, up to the present. It ends with a logical message, which is left out. */
export async function drain(db, source) {
  const { prefix, lsn } = await fence(db);
  if (lsn) return source.takeUpTo(lsn);
  return (await source.takeThrough(({ key }) => key?.prefix === prefix)).slice(0, -1);
}

export const drainBriefly = async (db, source) => (await drain(db, source)).map(brief).join(' ');

export async function walEnd(db) {
  const { rows } = await db.query(`SELECT (pg_current_wal_lsn() - '0/0')::text AS lsn`);
  return BigInt(rows[0].lsn);
}

export const slotReaches = (db, source, lsn) =>
  eventually(async () => assert.ok((await slotOf(db, source)).confirmed >= lsn, `the slot has passed ${lsn}`));

/** A COPY, whose rows share LSNs. */
export const copyIds = (first, last) => `COPY t (id) FROM PROGRAM 'seq ${first} ${last}'`;

/** A Postgres for the tests of one file. Its members are there once they run. */
export function ownServer(options) {
  const server = {};
  before(async () => Object.assign(server, await startPostgres(options)));
  after(() => server.stop());
  return server;
}

export function assertWarned(source, pattern) {
  assert.match(source.log.messages('warn').join('\n'), pattern);
}
