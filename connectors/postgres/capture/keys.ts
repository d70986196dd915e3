// Which columns identify a table's rows in Kafka.

import type { ConfigProblem } from 'penstock/api';
import type { ColumnFilters } from '../config/column-rules.js';
import { customKey, qualifiedName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import type { CatalogTable } from '../server/catalog.js';
import { fullIdentitySql } from '../server/publication.js';
import { maskOf } from '../types/masks.js';
import type { CapturedColumn } from './captured-table.js';

/** A hashed column can be part of a key, since its values stay distinct. One masked with asterisks cannot. */
export const fitsInKey = (column: ColumnFilters): boolean =>
  !column.isExcluded && maskOf(column.rules)?.kind !== 'mask';

interface KeyChoice {
  /** The columns of a unique index that can be sent, and that every delete carries. Empty if there is none. */
  readonly key: readonly string[];
  /** The key of the Kafka records: `key`, unless `message.key.columns` gives another. */
  readonly recordKey: readonly string[];
  readonly problems: readonly ConfigProblem[];
}

interface KeyCandidates {
  readonly table: CatalogTable;
  readonly columns: readonly CapturedColumn[];
  /** The leaves whose updates and deletes do not carry the whole old row. */
  readonly partialLeaves: readonly CatalogTable[];
  /** The key that the table's records have had. It is kept as long as it is usable. */
  readonly earlierKey: readonly string[] | undefined;
}

const HASH_REMEDY = 'Mask it with column.mask.hash.v2.SHA-256.with.salt.SALT instead, and the key has its hash.';

export function chooseKey(settings: PostgresSettings, candidates: KeyCandidates): KeyChoice {
  const { table, columns, partialLeaves, earlierKey } = candidates;
  const byName = new Map(columns.map((column) => [column.name, column]));
  const column = (name: string): CapturedColumn => byName.get(name) as CapturedColumn;
  // Postgres may leave a generated column out of the old row, and then there is nothing to compute it from.
  const isInOldRows = (name: string): boolean =>
    partialLeaves.every(({ identity }) => identity?.includes(name) && !column(name).generation);
  const isComputable = (name: string): boolean => column(name).generation?.isTrusted !== false;

  const unique = table.uniqueIndexes.filter(
    (index) => index.isAlwaysUnique && index.columns.every((name) => !column(name).nullable),
  );
  const usable = unique.filter((index) =>
    index.columns.every((name) => fitsInKey(column(name)) && isInOldRows(name) && isComputable(name)),
  );
  const key = (usable.find((index) => index.columns.join() === earlierKey?.join()) ?? usable[0])?.columns ?? [];
  const custom = customKey(settings, table, [...byName.keys()]);
  const choice = (message?: string): KeyChoice => ({
    key,
    recordKey: custom.length > 0 ? custom : key,
    problems: message ? [{ key: 'message.key.columns', message }] : [],
  });

  const name = qualifiedName(table);
  const sendWholeRows = `Run: ${partialLeaves.map(fullIdentitySql).join('; ')};`;
  if (custom.length > 0) {
    const subject = (column: string): string => `The column ${column} of ${name} is in message.key.columns`;
    const hidden = custom.find((each) => !fitsInKey(column(each)));
    if (hidden) return choice(`${subject(hidden)}, and is masked or excluded. Choose another key. Or: ${HASH_REMEDY}`);
    const absent = custom.find((each) => !isInOldRows(each));
    if (!absent) return choice();
    return choice(
      `${subject(absent)}, and deletes come without it, as it is outside the replica identity. ${sendWholeRows}`,
    );
  }
  if (key.length > 0 || partialLeaves.length === 0) return choice();
  const hidden = unique.flatMap((index) => index.columns).find((each) => !fitsInKey(column(each)));
  const cause = hidden
    ? `The key column ${hidden} of ${name} is masked or excluded, so its rows could not be told apart. ${HASH_REMEDY}`
    : `${name} has no unique key that its deletes carry. Name one in message.key.columns.`;
  return choice(`${cause} Or have it sent with no key and with whole old rows. ${sendWholeRows}`);
}
