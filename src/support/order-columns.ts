// The setting that sorts a snapshot, and its messages, which the Postgres and JDBC sources share.
import { distance } from 'fastest-levenshtein';
import type { ConfigProblem } from '../api/index.js';
import { commonError } from './error-codes.js';

export const ORDER_COLUMNS = 'snapshot.scan.order.columns';

export function parseOrderColumns(names: readonly string[]): readonly string[] {
  if (names.includes('')) throw commonError.INVALID_SETTING('A column name is empty. Remove the stray comma');
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated) throw commonError.INVALID_SETTING(`The column ${repeated} is listed twice`);
  return names;
}

/** A question that offers the nearest candidate, with a space before it, or nothing if none is near. */
export function didYouMean(name: string, candidates: readonly string[]): string {
  const allowed = Math.max(2, Math.floor(name.length / 3));
  const nearest = candidates
    .map((candidate) => ({ candidate, edits: distance(name.toLowerCase(), candidate.toLowerCase()) }))
    .filter(({ edits }) => edits <= allowed && edits < name.length)
    .sort((one, other) => one.edits - other.edits)[0];
  return nearest ? ` Did you mean "${nearest.candidate}"?` : '';
}

export const orderFaults = {
  missing: (name: string, columns: readonly string[]) => `there is no such column.${didYouMean(name, columns)}`,
  unsortable: (type: string) => `its type, ${type}, cannot be sorted.`,
  excluded: 'it is excluded from capture.',
};

/** `otherRemedy` continues "Change the setting, or". */
export function orderProblem(
  name: string,
  table: { readonly name: string; readonly columns: readonly string[] },
  fault: string,
  otherRemedy: string,
): ConfigProblem {
  return {
    key: ORDER_COLUMNS,
    message:
      `Invalid order column "${name}" for table ${table.name}: ${fault} Its columns are: ${table.columns.join(', ')}. ` +
      `Change ${ORDER_COLUMNS}, or ${otherRemedy}.`,
  };
}
