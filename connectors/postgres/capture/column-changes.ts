// Tells which columns no longer hold what their records in Kafka say.

import { createHash } from 'node:crypto';
import type { ColumnRule } from '../config/column-rules.js';
import type { PgColumn, PgType } from '../server/catalog.js';
import { numericModifier } from '../types/decimals.js';
import { rootType } from '../types/mapping.js';
import type { CapturedColumn, CapturedTable, LeafTable } from './captured-table.js';
import type { TopicState } from './state.js';

/** The first characters of a text's SHA-256, for stored state. */
export const digestOf = (text: string, length: number): string =>
  createHash('sha256').update(text).digest('base64url').slice(0, length);

/** A text that is equal for two types whose stored values are sent alike, such as varchar(10) and text. */
export function typeSignature({ type, modifier }: Pick<PgColumn, 'type' | 'modifier'>): string {
  if (type.base) return typeSignature({ type: type.base, modifier: modifier < 0 ? type.baseModifier : modifier });
  if (type.element) return `${typeSignature({ type: type.element, modifier })}[]`;
  if (!type.builtIn) return `${type.oid}/${type.attributes}`;
  if (type.name === 'text' || type.name === 'varchar') return 'text';
  return `${type.name}(${type.name === 'numeric' && modifier >= 0 ? numericModifier(modifier)[1] : modifier})`;
}

/** Only three characters of the salt's digest are stored, too few to help in guessing the salt. */
const ruleSignature = (rule: ColumnRule): string =>
  rule.kind === 'hash' ? rule.algorithm + rule.version + digestOf(rule.salt, 3) : rule.kind + rule.length;

export function columnSignature(column: CapturedColumn): string {
  if (column.isExcluded) return '';
  const expression = column.generation ? digestOf(column.generation.expression, 8) : '';
  return typeSignature(column) + column.modes + column.rules.map(ruleSignature).join() + expression;
}

export function labelsOf(type: PgType): [oid: number, label: string][] {
  const { labels, labelOids } = rootType(rootType(type).element ?? type);
  return labels?.map((label, index) => [labelOids[index] as number, label]) ?? [];
}

/** Whether the rows that were there before a column was added have a value in it. */
export function fillsOldRows(table: CapturedTable, { name, generation }: CapturedColumn): boolean {
  const hasMissingValue = (leaf: LeafTable): boolean =>
    leaf.columns.some((each) => each.name === name && each.hasMissingValue);
  return generation !== null || table.leaves.some(hasMissingValue);
}

/** Returns a test for a new column: whether old records may have its name for a column that was renamed or dropped. */
function nameReuse(table: CapturedTable, earlier: TopicState): (column: CapturedColumn) => boolean {
  const numbers = new Set(table.columns.map(({ number }) => number));
  const added = table.columns.filter(({ number }) => number > earlier.lastColumn);
  const someCameAndWent = added.length < table.lastColumn - earlier.lastColumn;
  const dropped = earlier.columns.filter(([number]) => !numbers.has(number));
  return (column) =>
    someCameAndWent || dropped.some(([, name, form]) => name === column.name || form === columnSignature(column));
}

/** The columns that no longer hold what their records say. */
export function alteredColumns(table: CapturedTable, earlier: TopicState, isRewritten: boolean): CapturedColumn[] {
  const byNumber = new Map(earlier.columns.map((column) => [column[0], column]));
  const mayReuseName = nameReuse(table, earlier);
  return table.columns.filter((column) => {
    if (column.isExcluded) return false;
    const was = byNumber.get(column.number);
    if (!was) return isRewritten || fillsOldRows(table, column) || mayReuseName(column);
    const [, name, form, alteredBy] = was;
    const isRelabelled = labelsOf(column.type).some(([oid, label]) => (earlier.labels[oid] ?? label) !== label);
    return (
      name !== column.name ||
      form !== columnSignature(column) ||
      isRelabelled ||
      (isRewritten && alteredBy !== column.alteredBy)
    );
  });
}
