// Finds the values that a transform or a converter changes, as opposed to giving them another form.
import { type ConnectRecord, Decimal, Float, type Transformation, type Value } from '../../api/index.js';
import { parseFloat32 } from '../../api/values.js';
import type { Step } from '../../runtime/pipeline/steps.js';
import { fieldsOf, type RowFields, textOf } from '../../support/value-text.js';
import { readValue, rowStructOf } from './change.js';
import { plainNumber } from './plain-forms.js';

const isNumeric = (value: Value): boolean =>
  typeof value === 'number' || typeof value === 'bigint' || value instanceof Float || value instanceof Decimal;

/** True also where the two are of kinds that cannot be compared, such as bytes and their Base64. */
export function mayBeSame(before: Value, after: Value): boolean {
  if (before === after) return true;
  if (before === null || after === null) return false;
  if (isNumeric(before) && isNumeric(after)) {
    const [one, other] = [textOf(before), textOf(after)];
    // JSON with no schema gives a float back as the number that has Java's digits for it, such as 4.9E-324 for 5e-324.
    return (
      one === other ||
      plainNumber(one) === plainNumber(other) ||
      (typeof before === 'number' && (before === Number(other) || before === parseFloat32(other)))
    );
  }
  if (typeof before !== 'object' || typeof after !== 'object') return typeof before !== typeof after;
  if (before instanceof Uint8Array && after instanceof Uint8Array) return Buffer.compare(before, after) === 0;
  if (Array.isArray(before) && Array.isArray(after)) {
    return before.length === after.length && before.every((item, index) => mayBeSame(item, after[index]));
  }
  const [fields, others] = [fieldsOf(before), fieldsOf(after)];
  return !fields || !others || alteredFields(fields, others).length === 0;
}

/** Of the fields that both rows have. */
export function alteredFields(before: RowFields, after: RowFields): string[] {
  const altered: string[] = [];
  for (const [name, value] of before) {
    const other = after.get(name);
    if (other !== undefined && !mayBeSame(value, other)) altered.push(String(name));
  }
  return altered;
}

const stageName = ({ alias, className }: Step): string => `The transform ${alias} (${className})`;

/** Takes a record through transforms, and tells `onAltered` of each field that one of them changes. */
export function traceStages<Traced extends ConnectRecord>(
  original: Traced,
  stages: readonly Step[],
  onAltered: (field: string, plugin: string) => void,
): Traced | null {
  let record: Traced | null = original;
  for (const stage of stages) {
    const before: Traced = record;
    record = (stage.apply as Transformation)(before) as Traced | null;
    if (!record) return null;
    const row = rowStructOf(record);
    if (row && row === rowStructOf(before)) continue;
    const altered = alteredFields(readValue(before.value).row, readValue(record.value).row);
    for (const field of altered) onAltered(field, stageName(stage));
  }
  return record;
}
