import assert from 'node:assert/strict';
import { test } from 'node:test';
import pg from 'pg';
import { freePort, run, startPostgres } from '#scripts/stack/index.js';

async function query(url, text) {
  const client = new pg.Client(url);
  try {
    await client.connect();
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}

test('a port is handed out once, although nothing listens on it yet', async () => {
  const ports = await Promise.all(Array.from({ length: 600 }, freePort));
  assert.equal(new Set(ports).size, ports.length);
});

test('a program that fails or is missing is reported with the cause', async () => {
  await assert.rejects(run(process.execPath, ['-e', 'console.error("no disk"); process.exit(3)']), /code 3:\nno disk/);
  await assert.rejects(run('/no/such/program', []), /ENOENT/);
});

test('Postgres keeps its data and port through a restart and a crash, and obeys its rules', async (t) => {
  const postgres = await startPostgres({ hba: 'host all stranger 127.0.0.1/32 reject' });
  t.after(postgres.stop);
  await query(postgres.url, 'CREATE TABLE kept AS SELECT 7 AS n');
  await assert.rejects(query(postgres.url.replace('postgres@', 'stranger@'), 'SELECT'), /pg_hba.conf rejects/);
  const state = () => query(postgres.url, "SELECT n, current_setting('wal_level') AS level FROM kept");

  await postgres.restart({ wal_level: 'replica' });
  assert.deepEqual(await state(), [{ n: 7, level: 'replica' }]);
  await postgres.crash();
  await postgres.start();
  assert.deepEqual(await state(), [{ n: 7, level: 'logical' }]);
});
