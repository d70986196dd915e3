// Joins a Relation message with the capture plan. Names and types are as they were; the rest is as the plan has it now.
import { isDeepStrictEqual } from 'node:util';
import type { CapturedColumn, CapturedTable } from '../capture/captured-table.js';
import { typeSignature } from '../capture/column-changes.js';
import { filterColumn } from '../capture/columns.js';
import { fitsInKey } from '../capture/keys.js';
import type { Resend } from '../capture/state.js';
import { customKey, qualifiedName } from '../config/filters.js';
import type { PostgresSettings } from '../config/settings.js';
import type { ShapeColumn, TableShape } from '../events/table-mapping.js';
import type { Relation, RelationColumn } from '../protocol/pgoutput.js';
import type { PgType, TableDetails } from '../server/catalog.js';
import type { RelationRoute } from './relations.js';

export interface StreamColumn extends ShapeColumn {
  /** Whether the column is in the replica identity, and so in the old row of an update or delete. */
  readonly inIdentity: boolean;
  /** The column as the table has it now, if it still exists with the same type. */
  readonly now: CapturedColumn | undefined;
  /** Whether this is a generated column that Postgres does not stream. */
  readonly isComputed: boolean;
}

export interface RelationShape extends TableShape {
  /** The columns in the order of the captured table, which a partition need not have. */
  readonly columns: readonly StreamColumn[];
  /** The columns in the order of the tuples, with the computed ones last. */
  readonly cells: readonly StreamColumn[];
  /** The table's own key, by the names that its columns had when the changes were made. */
  readonly key: readonly string[];
  /** Whether the old rows are whole although the message, sent under the root's name, does not say so. */
  readonly hasWholeOldRows: boolean;
  /** The resend that the topic needs after rows of this shape, if the table no longer has that shape. */
  readonly resend: Resend | null;
}

/** The table's column for each of the message's: by name, else one in the same place that looks renamed. */
function matchColumns(relation: Relation, table: CapturedTable | null): (CapturedColumn | undefined)[] {
  const byName = new Map(table?.columns.map((column) => [column.name, column]));
  const names = new Set(relation.columns.map(({ name }) => name));
  const stored = table?.leaves.find(({ oid }) => oid === relation.oid) ?? table;
  const streamed = (stored?.columns ?? []).filter(({ name, generation }) => !generation || names.has(name));
  return relation.columns.map(({ name, typeOid }, index) => {
    const placed = streamed.length === relation.columns.length ? streamed[index] : undefined;
    const isRenamed = placed && !names.has(placed.name) && placed.type.oid === typeOid;
    return byName.get(name) ?? (isRenamed ? byName.get(placed.name) : undefined);
  });
}

const isSameSet = (one: readonly string[], other: readonly string[]): boolean =>
  one.length === other.length && one.every((name) => other.includes(name));

/** The planned key, unless the message shows that rows were told apart by something else at the time. */
function keyAtTheTime(
  relation: Relation,
  cells: readonly StreamColumn[],
  planned: string[],
  identityNow: string[] | null,
) {
  const fits = (names: string[]): boolean =>
    names.every((name) => cells.some((column) => column.name === name && fitsInKey(column)));
  const identity = cells.filter((column) => column.inIdentity).map(({ name }) => name);
  const isAsPlanned =
    relation.identity === 'f' ||
    identity.length === 0 ||
    isSameSet(identity, planned) ||
    (identityNow !== null && isSameSet(identity, identityNow));
  const isCovered = planned.length > 0 && planned.every((name) => identity.includes(name));
  if (isAsPlanned) return fits(planned) ? planned : [];
  const candidates = isCovered && relation.identity !== 'd' ? [planned, identity] : [identity];
  return candidates.find(fits) ?? [];
}

/** `types` has the type of each of the message's columns, and `details` the relation as the catalog has it now. */
export function relationShape(
  settings: PostgresSettings,
  relation: Relation,
  types: readonly PgType[],
  { target, known }: RelationRoute,
  details: TableDetails | undefined,
): RelationShape {
  const aliases = known ?? { names: [qualifiedName(target)], relatives: [] };
  const matches = matchColumns(relation, known);
  const streamed = matches.map((match, index): StreamColumn => {
    const { name, typeOid, modifier, inIdentity } = relation.columns[index] as RelationColumn;
    const type = types[index] as PgType;
    // A column that the table no longer has may have been a hidden one.
    const { isExcluded, rules } =
      match ?? (target.hadHiddenColumns ? { isExcluded: true, rules: [] } : filterColumn(settings, aliases, name));
    return {
      name,
      type,
      modifier,
      isExcluded,
      rules,
      inIdentity,
      nullable: match?.nullable ?? !(inIdentity && relation.identity !== 'f'),
      defaultExpression: match?.type.oid === typeOid ? match.defaultExpression : null,
      now: match && typeSignature(match) === typeSignature({ type, modifier }) ? match : undefined,
      isComputed: false,
    };
  });
  const available = new Set(streamed.map(({ now }) => now?.number));
  const generated = (known?.columns ?? []).filter(
    (column) => column.generation && !column.isExcluded && !matches.includes(column),
  );
  // A system column has a negative number.
  const computable = generated.filter(({ generation }) =>
    generation?.inputs.every((input) => input < 0 || available.has(input)),
  );
  const cells = [...streamed, ...computable.map((now) => ({ ...now, now, inIdentity: false, isComputed: true }))];

  const nameAtTheTime = (now: string): string =>
    streamed[matches.findIndex((match) => match?.name === now)]?.name ?? now;
  const identityNow =
    details?.identity?.map(nameAtTheTime).filter((name) => streamed.some((column) => column.name === name)) ?? null;
  const key = keyAtTheTime(relation, cells, target.key.map(nameAtTheTime), identityNow);
  const isCustom = customKey(settings, target, target.recordKey).length > 0;
  const recordKey = isCustom ? target.recordKey.map(nameAtTheTime) : key;
  const isAltered = (column: StreamColumn, cell: number): boolean =>
    !column.isExcluded && matches[cell] !== undefined && column.now?.name !== column.name;
  const altered = streamed.filter(isAltered);
  const hasOtherKey =
    !isDeepStrictEqual(recordKey, target.recordKey) || altered.some(({ name }) => recordKey.includes(name));
  const isOutdated = altered.length > 0 || computable.length < generated.length;
  const numbers = [...matches, ...computable].map((match) => match?.number);
  const columns = numbers.includes(undefined)
    ? cells
    : [...cells.entries()]
        .sort(([one], [other]) => (numbers[one] ?? 0) - (numbers[other] ?? 0))
        .map(([, column]) => column);
  return {
    schema: target.schema,
    name: target.name,
    topic: target.topic,
    columns,
    cells,
    key,
    recordKey,
    hasWholeOldRows:
      known?.identity === null && !known.leaves.some(({ oid }) => oid === relation.oid) && details !== undefined,
    resend: hasOtherKey ? 'truncate' : isOutdated ? 'rows' : null,
  };
}
