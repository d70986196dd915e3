import { writeFile } from 'node:fs/promises';
import { stringify } from 'dot-properties';

/** A key whose value is undefined is left out, which lets an override remove a default. */
export type Properties = Readonly<Record<string, string | number | boolean | undefined>>;

export function writeProperties(file: string, properties: Properties): Promise<void> {
  const pairs = Object.entries(properties).flatMap(([key, value]) => (value === undefined ? [] : [[key, `${value}`]]));
  return writeFile(file, `${stringify(pairs, { keySep: '=', lineWidth: null })}\n`);
}
