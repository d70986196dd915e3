import type { ExpectedTable } from './expected.js';
import type { SignedRow } from './replay.js';

const SHOWN_ROWS = 3;

/** Shortens large values, which would bury the rest. */
export const abbreviate = (text: string): string => text.replace(/([\w+/]{40})[\w+/]{40,}/g, '$1…');

/** For each row as JSON, how many more times the replay has it than the table. */
function surplusOf({ columns, rows }: ExpectedTable, replayed: readonly SignedRow[]): Map<string, number> {
  const surplus = new Map<string, number>();
  const count = (values: readonly unknown[], sign: number): void => {
    const json = JSON.stringify(Object.fromEntries(columns.map(({ name }, index) => [name, values[index]])));
    surplus.set(json, (surplus.get(json) ?? 0) + sign);
  };
  for (const row of rows) {
    const values = row.map((text, index) => (text === null ? null : columns[index]?.encoding.fromTable(text)));
    count(values, -1);
  }
  for (const { row, sign } of replayed) {
    const values = columns.map(({ name, encoding }) =>
      Object.hasOwn(row, name) && row[name] !== null ? encoding.fromRecord(row[name]) : null,
    );
    count(values, sign);
  }
  return surplus;
}

/** Names the columns in which two versions of a row differ. */
function describePair(inTable: string, inReplay: string, place: string): string {
  const [expected, actual] = [inTable, inReplay].map((json) => new Map(Object.entries(JSON.parse(json))));
  const differences = [...(expected ?? [])].flatMap(([name, value]) => {
    const [wanted, found] = [value, actual?.get(name)].map((each) => JSON.stringify(each));
    return wanted === found ? [] : [`${name} is ${wanted} in the table and ${found} in the ${place}`];
  });
  return `id ${expected?.get('id')}: ${differences.join('; ')}`;
}

/** Describes the first rows in which a replay differs from its table. It is empty if they are the same. */
export function compare(table: ExpectedTable, replayed: readonly SignedRow[], place = 'replay'): string[] {
  const surplus = [...surplusOf(table, replayed)];
  const missing = surplus.filter(([, count]) => count < 0).map(([json]) => json);
  const extra = surplus.filter(([, count]) => count > 0).map(([json]) => json);
  if (missing.length + extra.length === 0) return [];
  const idOf = (json: string): unknown => JSON.parse(json).id;
  const twinIn = (rows: string[], json: string): string | undefined => rows.find((row) => idOf(row) === idOf(json));
  const lines = [
    ...missing.slice(0, SHOWN_ROWS).map((json) => {
      const twin = twinIn(extra, json);
      return twin ? describePair(json, twin, place) : `missing from the ${place}: ${json}`;
    }),
    ...extra
      .filter((json) => !twinIn(missing, json))
      .slice(0, SHOWN_ROWS)
      .map((json) => `only in the ${place}: ${json}`),
  ];
  const counts = `${missing.length} missing and ${extra.length} extra, of ${table.rows.length} rows`;
  return [`${table.name}: ${counts}`, ...lines.map((line) => `  ${abbreviate(line)}`)];
}
