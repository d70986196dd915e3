// Carries a publication plan out. These are the only statements by which the connector alters the database's schema.

import { messageOf } from 'penstock/api';
import { isRetriable } from '#src/support/error-codes.js';
import { SqlState, sqlState } from '../../postgres-client/failures.js';
import { qualifiedName } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import { type PgClass, readTables } from '../server/catalog.js';
import type { Queryable } from '../server/connection.js';
import {
  AUTOSET,
  fullIdentitySql,
  hasIdentity,
  identityRule,
  identityRules,
  identitySql,
  PUBLISH_STORED_COLUMNS,
  publicationSql,
} from '../server/publication.js';
import { hasOtherSlots } from '../server/slot.js';
import { leafOids } from './captured-table.js';
import type { Catalog } from './catalog.js';
import type { CapturePlan } from './plan.js';
import { listNames, type PublicationPlan } from './publication-plan.js';

/** The application's queries queue behind a request for an exclusive lock, so it is given up soon and made again. */
const LOCK_TIMEOUT_MS = 100;
/** Adding a table blocks no query. Autovacuum gives way to a request that has waited for a second. */
const ADD_LOCK_TIMEOUT_MS = 1200;
/** Each table stays locked until the statement ends. */
const TABLES_PER_STATEMENT = 200;

/** Another session holds a lock, has made the same change, or has dropped the table. The next plan will show which. */
const CONFLICT_STATES: readonly unknown[] = [
  SqlState.lockNotAvailable,
  SqlState.duplicateObject,
  SqlState.uniqueViolation,
  SqlState.undefinedTable,
  SqlState.undefinedObject,
];

export function hasSteps({ isMissing, lackIdentity, needsStoredColumns, toAdd }: PublicationPlan): boolean {
  return isMissing || needsStoredColumns || lackIdentity.length > 0 || toAdd.length > 0;
}

export class Publisher {
  private readonly name: string;

  constructor(
    private readonly scope: Scope,
    private readonly db: Queryable,
  ) {
    this.name = scope.settings['publication.name'];
  }

  /** Takes the steps that no lock blocks. A table whose replica identity could not be set is not published. */
  async publish(catalog: Catalog, { tables }: CapturePlan, plan: PublicationPlan): Promise<void> {
    const { settings, log } = this.scope;
    const { publication } = plan;
    const alter = `alter the publication ${this.name}`;
    if (plan.needsStoredColumns && !(await this.attempt(alter, publicationSql.set(settings, PUBLISH_STORED_COLUMNS))))
      return;
    const unready = new Set<number>();
    for (const table of plan.lackIdentity) {
      const name = qualifiedName(table);
      if (await this.attempt(`set the replica identity of ${name}`, fullIdentitySql(table))) {
        log.info(`Set the replica identity of ${name} to FULL, since it had none`);
      } else {
        for (const { oid } of catalog.tree.pathToRoot(table)) unready.add(oid);
      }
    }
    if (plan.isMissing) {
      if (unready.size > 0) return;
      if (publication.allTables) await this.warnOfBlockedTables(catalog, tables, plan);
      const comment = publication.isMadeByPenstock ? `; ${publicationSql.comment(settings)}` : '';
      const create = publicationSql.create(settings, publication) + comment;
      if (!(await this.attempt(`create the publication ${this.name}`, create))) return;
      log.info(`Set up the publication ${this.name}`);
    }
    const ready = plan.toAdd.filter(({ oid }) => !unready.has(oid));
    for (let first = 0; first < ready.length; first += TABLES_PER_STATEMENT) {
      await this.add(ready.slice(first, first + TABLES_PER_STATEMENT));
    }
  }

  /** Which slot reads which publication is not recorded, so no table is taken out while there is any other slot. */
  async dropUnused({ unused, publication }: PublicationPlan, { server }: Catalog): Promise<void> {
    if (unused.length === 0 || !publication.owned || server.isStandby) return;
    if (!(await hasOtherSlots(this.db, this.scope.settings))) await this.drop(unused);
  }

  async drop(tables: readonly PgClass[]): Promise<void> {
    const { settings, log } = this.scope;
    if (await this.attempt(`alter the publication ${this.name}`, publicationSql.drop(settings, tables))) {
      log.info(`Took ${listNames(tables)} out of the publication ${this.name}`);
    }
  }

  /** Resolves to whether it altered any table. One that cannot be altered keeps its identity, with a warning. */
  async applyIdentityRules({ tree }: Catalog, { tables }: CapturePlan): Promise<boolean> {
    const { settings, log, signal } = this.scope;
    if (settings[AUTOSET].length === 0) return false;
    let hasAltered = false;
    for (const table of tables.flatMap((each) => (each.kind === 'p' ? [each, ...each.leaves] : [each]))) {
      const name = qualifiedName(table);
      const rule = identityRule(settings, tree.pathToRoot(table));
      if (identityRules(settings, table).length > 1) {
        log.warn(`Several entries of ${AUTOSET} match ${name}, so its replica identity is left alone.`);
      }
      // Altering takes an exclusive lock, even when it changes nothing.
      if (!rule || (await hasIdentity(this.db, table, rule))) continue;
      try {
        await this.run(`set the replica identity of ${name}`, identitySql(table, rule));
        log.info(`Set the replica identity of ${name} to ${rule.kind}`);
        hasAltered = true;
      } catch (error) {
        if (signal.aborted || isRetriable(error)) throw error;
        log.warn(`${messageOf(error)} Alter the table as its owner, or correct ${AUTOSET}.`);
      }
    }
    return hasAltered;
  }

  /** Adds the tables. On a conflict it halves the list, until only the locked tables are left unpublished. */
  private async add(tables: readonly PgClass[]): Promise<void> {
    const { settings, log } = this.scope;
    const timeoutMs = tables.length === 1 ? ADD_LOCK_TIMEOUT_MS : LOCK_TIMEOUT_MS;
    if (await this.attempt(`alter the publication ${this.name}`, publicationSql.add(settings, tables), timeoutMs)) {
      log.info(`Added ${listNames(tables)} to the publication ${this.name}`);
    } else if (tables.length > 1) {
      await this.add(tables.slice(0, tables.length >> 1));
      await this.add(tables.slice(tables.length >> 1));
    }
  }

  private async warnOfBlockedTables({ tree }: Catalog, tables: CapturePlan['tables'], plan: PublicationPlan) {
    if (!plan.publication.publishes.u && !plan.publication.publishes.d) return;
    const captured = new Set(leafOids(tables));
    const others = tree.tables.filter(({ oid, kind, isLogged }) => kind === 'r' && isLogged && !captured.has(oid));
    const otherOids = others.map(({ oid }) => oid);
    const details = await readTables(this.db, otherOids);
    const blocked = details.flatMap(({ oid, identity }) => (identity?.length === 0 ? (tree.get(oid) ?? []) : []));
    if (blocked.length === 0) return;
    this.scope.log.warn(
      `The publication ${this.name} will make Postgres refuse updates and deletes on tables with no replica identity: ` +
        `${listNames(blocked)}. Give them a primary key or REPLICA IDENTITY FULL, or remove publication.autocreate.mode.`,
    );
  }

  private async attempt(doing: string, sql: string, lockTimeoutMs?: number): Promise<boolean> {
    try {
      await this.run(doing, sql, lockTimeoutMs);
      return true;
    } catch (error) {
      if (!CONFLICT_STATES.includes(sqlState(error))) throw error;
      this.scope.log.debug(messageOf(error));
      return false;
    }
  }

  /** The statements of one query share a transaction. */
  private run(doing: string, sql: string, lockTimeoutMs = LOCK_TIMEOUT_MS): Promise<unknown> {
    return this.db.query(doing, `SELECT set_config('lock_timeout', '${lockTimeoutMs}', true); ${sql}`);
  }
}
