import { messageOf, RetriableError } from 'penstock/api';
import pg from 'pg';
import { qualifiedName } from '../config/filters.js';
import type { IdentityRule } from '../config/parsers.js';
import type { Scope } from '../scope.js';
import { type CatalogTable, sqlName } from './catalog.js';
import type { Queryable } from './connection.js';

const KEY = 'replica.identity.autoset.values';

async function hasIdentity(db: Queryable, table: CatalogTable, { kind, index }: IdentityRule): Promise<boolean> {
  const rows = await db.query(
    'look up a replica identity',
    `SELECT FROM pg_class c WHERE oid = $1 AND relreplident::text = $2 AND ($3::text IS NULL OR EXISTS (
       SELECT FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
       WHERE i.indrelid = c.oid AND i.indisreplident AND x.relname = $3))`,
    [table.oid, kind.charAt(0).toLowerCase(), index],
  );
  return rows.length > 0;
}

/** A table that cannot be altered keeps its identity, with a warning. */
export async function setReplicaIdentities(db: Queryable, scope: Scope, tables: readonly CatalogTable[]) {
  const { settings, log, signal } = scope;
  for (const table of tables) {
    const name = qualifiedName(table);
    const [rule, rival] = settings[KEY].filter(({ pattern }) => pattern.test(name));
    if (rival) log.warn(`Several entries of ${KEY} match ${name}, so its replica identity is left alone.`);
    // Altering takes an exclusive lock, even when it changes nothing.
    if (!rule || rival || (await hasIdentity(db, table, rule))) continue;
    const identity = rule.index === null ? rule.kind : `USING INDEX ${pg.escapeIdentifier(rule.index)}`;
    try {
      await db.query(
        `set the replica identity of ${name}`,
        `ALTER TABLE ${sqlName(table)} REPLICA IDENTITY ${identity}`,
      );
      log.info(`Set the replica identity of ${name} to ${identity}`);
    } catch (error) {
      if (signal.aborted || error instanceof RetriableError) throw error;
      log.warn(`${messageOf(error)} Alter the table as its owner, or correct ${KEY}.`);
    }
  }
}
