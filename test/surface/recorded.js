import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';

const pathOf = (kind) => new URL(`recorded/${kind}.txt`, import.meta.url);

export const recorded = (kind) => readFileSync(pathOf(kind), 'utf8').split('\n').filter(Boolean);

/** Fails if a recorded name is gone. Under `npm run surface`, it then records the new ones. */
export function assertKept(kind, names) {
  const present = new Set(names);
  const gone = recorded(kind).filter((name) => !present.has(name));
  assert.deepEqual(gone, [], `Users rely on these ${kind}, which are gone:\n${gone.join('\n')}`);
  if (process.env.PENSTOCK_TEST_RECORD) writeFileSync(pathOf(kind), `${[...present].sort().join('\n')}\n`);
}
