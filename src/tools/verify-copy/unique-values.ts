// A sink cannot write a row while another row of the copy holds one of its unique values, and its topic would stop there.
import type { CopyColumn, LiveRow, RowKey } from '../../api/index.js';
import { looseKey } from '../../support/resending.js';
import { findReadable } from '../verify/row-keys.js';
import { type ColumnPair, textAt } from './column-pair.js';
import type { CopiedTable } from './plan.js';

/** The copy's unique indexes other than on the key, where the source gives all their columns. */
function uniquePairs({ copy, pairs, keyCount }: CopiedTable): ColumnPair[][] {
  return copy.uniqueColumns.flatMap((names) => {
    const own = pairs.filter((pair) => pair.copy && names.includes(pair.copy.name));
    const hasKey = pairs.slice(0, keyCount).every((pair) => own.includes(pair));
    return own.length === names.length && !hasKey ? [own] : [];
  });
}

/** Those of the source's rows that need a unique value which another row of the copy has. */
export async function blockedRows(copied: CopiedTable, rows: readonly LiveRow[]): Promise<Set<LiveRow>> {
  const blocked = new Set<LiveRow>();
  const keyPairs = copied.pairs.slice(0, copied.keyCount);
  for (const unique of uniquePairs(copied)) {
    const pairs = [...unique, ...keyPairs];
    const wanted = rows
      .map((row) => ({ row, values: unique.map((pair) => pair.keyInCopy(row)) }))
      .filter(({ values }) => values.every((value) => typeof value === 'string'));
    const columns = pairs.map(({ copy }) => copy as CopyColumn);
    const found = await findReadable(
      wanted.map(({ values }) => values as RowKey),
      (some) => copied.copy.find(columns, some),
    );
    // The database may take values for equal that are spelt differently.
    const split = (texts: RowKey): [values: string, key: string] => [
      looseKey(texts.slice(0, unique.length)),
      JSON.stringify(texts.slice(unique.length)),
    ];
    const holders = new Map<string, string[]>();
    for (const row of found) {
      const [values, key] = split(pairs.map((pair, cell) => pair.ofCopy(textAt(row, cell))));
      if (!holders.get(values)?.push(key)) holders.set(values, [key]);
    }
    for (const { row } of wanted) {
      const [values, key] = split(pairs.map((pair) => pair.ofSource(row)));
      if (holders.get(values)?.includes(key) === false) blocked.add(row);
    }
  }
  return blocked;
}
