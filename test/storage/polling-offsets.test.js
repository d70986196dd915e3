// The fixture holds what version 0.1 stored after it had `sent` those orders. What only a live server knows is a <name>.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { parseOffset } from '#src/storage/offset-codec.js';
import { Poller, sorted, upTo } from '../jdbc/support/poller.js';
import { createDatabase } from '../support/servers.js';

const STORED = JSON.parse(readFileSync(new URL('fixtures/0.1/polling.json', import.meta.url), 'utf8'));
const ORDERS = upTo(12).filter((id) => id !== 7);

/** Orders 1 to 12 but for 7, a second apart, with amounts that fall as ids rise. */
async function ordersDatabase(t) {
  const { query, connection } = await createDatabase(t);
  await query(`CREATE TABLE orders (id bigserial PRIMARY KEY, amount int, updated timestamp NOT NULL);
    INSERT INTO orders SELECT n, 100 - n, timestamp '2020-01-01' + n * interval '1 second'
    FROM generate_series(1, 12) n WHERE n <> 7`);
  const config = {
    'connection.url': `jdbc:postgresql://${connection.host}:${connection.port}/${connection.database}`,
    'connection.user': connection.user,
    'connection.password': connection.password,
    'poll.interval.ms': '10',
    'page.size': '3',
    // So that what was remembered when the fixture was stored has not expired.
    'gap.max.age.ms': '1000000000000',
  };
  return { query, config };
}

async function withStored(t, name, edit = (text) => text) {
  const { config, offsets, state } = STORED[name];
  const db = await ordersDatabase(t);
  const { rows } = await db.query(`SELECT txid_current() AS floor, system_identifier || '/' || timeline_id AS server
    FROM pg_control_system(), pg_control_checkpoint()`);
  const poller = new Poller(t, { ...db.config, ...config }, { maxTasks: 2 });
  for (const [partition, offset] of offsets) {
    const text = offset.replace(/<(floor|server)>/g, (_, fact) => rows[0][fact]);
    poller.storeOffset(parseOffset(partition), parseOffset(edit(text)));
  }
  for (const [key, value] of Object.entries(state)) poller.state.set(key, () => Buffer.from(value, 'base64'));
  return { db, poller };
}

/** Order 7 commits late, and only a remembered gap, window or transaction finds it. */
const NEW_AND_LATE = "INSERT INTO orders VALUES (7, 93, '2020-01-01 00:00:07'), (13, 87, '2020-01-01 00:00:13')";
const UPDATE = "UPDATE orders SET amount = 0, updated = '2020-01-01 00:00:14' WHERE id = 2";

for (const [name, expected] of [
  ['incrementing', [7, 13]],
  ['query', [7, 13]],
  ['timestamp', [2, 7, 13]],
  ['timestamp+incrementing', [2, 7, 13]],
  ['xmin', [2, 7, 13]],
]) {
  test(`polling goes on from what ${name} stored`, async (t) => {
    const { db, poller } = await withStored(t, name);
    await db.query(`${NEW_AND_LATE}; ${UPDATE}`);
    await poller.start();
    await poller.exactly(expected.length);
    assert.deepEqual(sorted(poller.column('id')), expected);
  });
}

for (const [name, inOrder, edit, note = ''] of [
  ['sorted first pass', (ids) => ids.toReversed()],
  ['split first pass', sorted],
  ['split first pass', sorted, (text) => text.replace(',\\"version\\":1}', '}'), ' whose slices have no version'],
]) {
  test(`polling finishes a ${name}${note}`, async (t) => {
    const { poller } = await withStored(t, name, edit);
    const rest = ORDERS.filter((id) => !STORED[name].sent.includes(id));
    assert.ok(rest.length > 0 && rest.length < ORDERS.length);
    await poller.start();
    await poller.exactly(rest.length);
    assert.deepEqual(inOrder(poller.column('id')), rest);
  });
}

test('reconciliation still knows the rows that were sent', async (t) => {
  const { db, poller } = await withStored(t, 'reconciliation');
  await db.query('DELETE FROM orders WHERE id = 3; UPDATE orders SET amount = 0 WHERE id = 4');
  await poller.start();
  await poller.exactly(2);
  const changes = poller.records.map(({ key, value }) => `${key.id} ${value ? 'changed' : 'deleted'}`);
  assert.deepEqual(changes.sort(), ['3 deleted', '4 changed']);
});

for (const [name, edit] of [
  ['incrementing', (text) => text.replace('{\\"version\\":1', '{\\"version\\":2')],
  ['split first pass', (text) => text.replace('\\"version\\":1}', '\\"version\\":2}')],
]) {
  test(`a later version of what ${name} stored is refused`, async (t) => {
    const { poller } = await withStored(t, name, edit);
    assert.match(
      await poller.start().then(
        () => poller.failed(),
        (error) => error.message,
      ),
      /from a later version/,
    );
  });
}
