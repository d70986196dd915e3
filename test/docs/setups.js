// What one task page asks the reader to have done on another.
import assert from 'node:assert/strict';
import { eventually } from '../support/servers.js';
import { openPage } from './reader.js';
import { ONE_BROKER } from './site.js';

export const WORKER_FILE = '/etc/penstock/worker.properties';
export const SECRETS_FILE = '/etc/penstock/secrets.properties';

/** Saves the files of install.md, and gives a function that starts the worker. */
export async function installWorker(site, page = openPage(site, 'docs/tasks/install.md')) {
  page.save(WORKER_FILE);
  site.append(WORKER_FILE, ONE_BROKER);
  await page.run('install -m 600');
  const command = page.code('penstock worker');
  return () => site.startWorker(command);
}

/** It has foreign keys, NULLs under defaults, partitions, a table with no key, and a name with capitals. */
const SHOP_TABLES = `
  CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, country text DEFAULT 'NL');
  CREATE TABLE orders (id int PRIMARY KEY, customer_id int NOT NULL REFERENCES customers, total numeric(10, 2));
  CREATE TABLE visits (id int, day date, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
  CREATE TABLE visits_2025 PARTITION OF visits FOR VALUES FROM ('2025-01-01') TO ('2026-01-01');
  CREATE TABLE visits_2026 PARTITION OF visits FOR VALUES FROM ('2026-01-01') TO ('2027-01-01');
  CREATE TABLE "AuditLog" ("Line" text);
  INSERT INTO customers VALUES (1, 'Ada', NULL), (2, 'Bo', 'SE');
  INSERT INTO orders VALUES (1, 1, 17.13), (2, 2, 25), (3, 2, -4.5);
  INSERT INTO visits VALUES (1, '2025-05-05'), (2, '2026-06-06');
  INSERT INTO "AuditLog" VALUES ('twice'), ('twice'), (NULL);`;

/** The application's database. `source` runs SQL as its owner, and `copy` in the copy, once there is one. */
export async function openShop(site, tables = SHOP_TABLES) {
  const postgres = await site.postgres();
  await postgres.session('postgres')('CREATE ROLE app; CREATE DATABASE shop OWNER app;');
  const [source, copy] = [postgres.session('shop', 'app'), postgres.session('copy', 'writer')];
  await source(tables);

  /** Waits until plain SQL gives the same rows on both sides. */
  async function awaitEqual(...names) {
    const query = names.map((name) => `SELECT '${name}', to_jsonb(t) FROM ${name} t ORDER BY 2;`).join('');
    await eventually(async () => assert.equal(await copy(query), await source(query)), { intervalMs: 200 });
  }
  return { postgres, source, copy, awaitEqual };
}

/** Steps 1 to 4 of copy-a-database.md. */
export async function prepareCopy({ postgres }, page) {
  await postgres.session('shop')(page.code('CREATE ROLE capture'));
  await postgres.session('postgres')(page.code('CREATE ROLE writer'));
  await page.run('pg_dump');
  page.save(SECRETS_FILE, 'shop.yaml', 'shop-copy.yaml');
}

/** A worker and the files of copy-a-database.md, with no connector yet. `addToWorker` runs before the worker starts. */
export async function readyToCopy(site, addToWorker = () => {}) {
  const startWorker = await installWorker(site);
  await addToWorker();
  const [shop, worker] = await Promise.all([openShop(site), startWorker()]);
  await prepareCopy(shop, openPage(site, 'docs/tasks/copy-a-database.md'));
  return { ...shop, worker };
}

export const TABLES = ['customers', 'orders', 'visits', '"AuditLog"'];

/** The same with both connectors running, and the copy complete. */
export async function runningCopy(site, addToWorker) {
  const shop = await readyToCopy(site, addToWorker);
  await site.shell.run('penstock apply --wait 0 shop.yaml shop-copy.yaml');
  await shop.awaitEqual(...TABLES);
  return shop;
}
