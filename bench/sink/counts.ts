import { parseArgs } from 'node:util';

/** The flags of the suites that copy a table. */
export function readCounts(args: string[], defaultRows: number): { rows: number; rounds: number } {
  const options = { rows: { type: 'string' }, rounds: { type: 'string' } } as const;
  const { rows = `${defaultRows}`, rounds = '3' } = parseArgs({ args, options }).values;
  if (![rows, rounds].every((text) => /^[1-9]\d{0,8}$/.test(text))) {
    throw new Error('--rows and --rounds take whole numbers from 1 to 999999999.');
  }
  if (process.platform !== 'linux') throw new Error('The benchmark needs Linux: it reads CPU and memory from /proc.');
  return { rows: Number(rows), rounds: Number(rounds) };
}
