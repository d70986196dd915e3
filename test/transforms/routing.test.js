import assert from 'node:assert/strict';
import { test } from 'node:test';
import { schemas } from 'penstock/api';
import { create, problems, record } from './plugin.js';

test("RegexRouter renames a topic that matches whole, with Java's replacement syntax", async () => {
  const cases = [
    [String.raw`([^.]+)\.([^.]+)\.(?<table>.*)`, '${table}_$2', 'db.public.orders', 'orders_public'],
    ['orders', 'x', 'db.orders', 'db.orders'],
    ['.*', 'p_$0', 'a', 'p_a'],
    ['(a)', '$10', 'a', 'a0'],
    ['(a)(b)?', String.raw`\$1\\$2\x`, 'a', String.raw`$1\x`],
    ['(.*?)', 'x$1y', 'ab', 'xyab'],
  ];
  for (const [regex, replacement, topic, expected] of cases) {
    const route = await create('RegexRouter', { regex, replacement });
    for (const _round of ['computed', 'remembered'])
      assert.deepEqual(route(record({ topic })), record({ topic: expected }));
  }
});

test('RegexRouter refuses a bad regex or replacement before any record', async () => {
  const cases = [
    ['(', 'x', /transforms.t.regex: .*never closed/],
    ['(a)', '$2', /transforms.t.replacement: The regex has no group 2/],
    ['(a)', '${topic}', /no group named topic/],
    ['(a)', 'a$', /must be followed by a group/],
    ['(a)', 'a\\', /quotes nothing/],
    ['((a)|b)+', '$2', /may capture other text than Java/],
  ];
  for (const [regex, replacement, message] of cases) {
    assert.match((await problems('RegexRouter', { regex, replacement }))[0].message, message);
    await assert.rejects(create('RegexRouter', { regex, replacement }), { name: 'ConfigError' });
  }
});

test('Filter drops a record', async () => {
  assert.equal((await create('Filter'))(record()), null);
});

test('RecordIsTombstone looks at the value alone', async () => {
  const holds = await create('predicates.RecordIsTombstone');
  const typedNull = { valueSchema: schemas.primitive('string', { optional: true }), value: null };
  assert.deepEqual([{ value: null }, typedNull, { key: null }, { value: '' }].map(record).map(holds), [
    true,
    true,
    false,
    false,
  ]);
});

test('TopicNameMatches needs the whole name to match', async () => {
  const holds = await create('predicates.TopicNameMatches', { pattern: 'a.' });
  assert.deepEqual(
    ['ab', 'abc', 'ab', 'abc'].map((topic) => holds(record({ topic }))),
    [true, false, true, false],
  );
  for (const pattern of ['', '[']) assert.equal((await problems('predicates.TopicNameMatches', { pattern })).length, 1);
});

test('HasHeaderKey finds a header by its exact key', async () => {
  assert.equal((await create('predicates.HasHeaderKey', { name: 'h' }))(record()), true);
  assert.equal((await create('predicates.HasHeaderKey', { name: 'H' }))(record()), false);
  assert.match((await problems('predicates.HasHeaderKey', { name: '' }))[0].message, /must be non-empty/);
});
