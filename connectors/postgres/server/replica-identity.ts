import pg from 'pg';
import { qualifiedName, type TableName } from '../config/filters.js';
import type { IdentityRule } from '../config/parsers.js';
import type { PostgresSettings } from '../config/settings.js';
import { type PgClass, sqlName } from './catalog.js';
import type { Queryable } from './connection.js';

export const AUTOSET = 'replica.identity.autoset.values';

export const fullIdentitySql = (table: TableName): string => `ALTER TABLE ${sqlName(table)} REPLICA IDENTITY FULL`;

export function identitySql(table: TableName, { kind, index }: IdentityRule): string {
  const identity = index === null ? kind : `USING INDEX ${pg.escapeIdentifier(index)}`;
  return `ALTER TABLE ${sqlName(table)} REPLICA IDENTITY ${identity}`;
}

export function identityRules(settings: PostgresSettings, table: TableName): IdentityRule[] {
  return settings[AUTOSET].filter(({ pattern }) => pattern.test(qualifiedName(table)));
}

/**
 * The rule for the first table of `path`, or else for its nearest parent. Undefined if several rules match, or if a
 * parent's rule names an index, which a partition lacks.
 */
export function identityRule(settings: PostgresSettings, path: readonly TableName[]): IdentityRule | undefined {
  for (const [level, table] of path.entries()) {
    const [rule, another] = identityRules(settings, table);
    if (rule) return another || (level > 0 && rule.index !== null) ? undefined : rule;
  }
  return undefined;
}

export async function hasIdentity(db: Queryable, table: PgClass, { kind, index }: IdentityRule): Promise<boolean> {
  if (table.replicaIdentity !== kind.charAt(0).toLowerCase()) return false;
  if (index === null) return true;
  const rows = await db.query(
    'look up a replica identity',
    `SELECT FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
     WHERE i.indrelid = $1 AND i.indisreplident AND x.relname = $2`,
    [table.oid, index],
  );
  return rows.length > 0;
}
