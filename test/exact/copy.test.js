import assert from 'node:assert/strict';
import { readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import { copyEncodingOf } from '#scripts/exact/copy/values.js';
import { details } from '#scripts/exact/summary.js';
import { run } from './support.js';

describe('through the sink', { concurrency: true }, () => {
  test('a few seeds give an equal copy', async (t) => {
    const outcomes = await run(t, { seeds: [2, 10], into: ['postgres', 'mysql'] });
    const failures = outcomes.filter(({ failure }) => failure).map((outcome) => details(outcome, true));
    assert.ok(failures.length === 0, failures.join('\n\n'));
    assert.deepEqual(outcomes.map(({ scenario }) => scenario.isDumped || scenario.engine).sort(), ['mysql', true]);
    const endured = outcomes.flatMap(({ interruptions }) => interruptions.filter(({ ofSink }) => ofSink));
    assert.ok(['SIGKILL', 'SIGSTOP'].every((signal) => endured.some(({ how }) => how === signal)));
  });

  test("a sink's SQL is run, and a sink that then skips deletes is caught", async (t) => {
    const sinkSettings = { 'schema.evolution': 'none', 'delete.enabled': 'false' };
    const options = { seeds: [1], choice: { only: [] }, into: ['postgres'], sinkSettings, patienceMs: 6000 };
    const [{ failure, refusals, folder }] = await run(t, options);
    assert.match(refusals.join(), /Sink: Run: CREATE TABLE/);
    assert.equal(failure?.kind, 'silent difference', failure?.message);
    assert.match(failure.message, /: 0 missing and \d+ extra.*\n.*only in the copy/);
    assert.match(readFileSync(join(folder, 'sink.log'), 'utf8'), /waits at offset/);
    rmSync(dirname(folder), { recursive: true });
  });
});

test('a value of the copy may be spelt otherwise, but not cut, rounded or padded', () => {
  const cases = [
    ['bool', 't', '1', '2'],
    ['int4', '7', '7', '007'],
    ['numeric', '1000.50', '1000.500000', '1001'],
    ['numeric', '1000', '1000.000', '1'],
    ['float4', '1.1', '1.100000023841858', '1.10001'],
    ['float8', '0.1', '1e-1', '0.10000000149011612'],
    ['text', ' padded ', ' padded ', ' padded'],
    ['timestamptz', '2024-02-29 18:29:50.5+00', '2024-02-29 18:29:50.500000', '2024-02-29 18:29:50'],
    ['jsonb', '{"a": 1, "b": [null]}', '{"b":[null],"a":1}', '{"a": "1", "b": [null]}'],
    ['date[]', '["2020-01-01",null]', '["2020-01-01", null]', '["2020-01-01","null"]'],
  ];
  for (const [name, source, same, other] of cases) {
    const { fromTable, fromRecord } = copyEncodingOf({ type: name.replace('[]', ''), isArray: name.endsWith('[]') });
    assert.deepEqual(fromRecord(same), fromTable(source), name);
    assert.notDeepEqual(fromRecord(other), fromTable(source), name);
  }
});
