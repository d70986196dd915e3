import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sourceChecks } from 'penstock/testing';
import { jdbcSource } from '#connectors/jdbc/source/connector.js';
import { silentLog } from '../../support/servers.js';

export function acceptance(engine) {
  const { serial, stamp, now } = engine.sql;
  const modes = ['bulk', 'incrementing', 'timestamp', 'timestamp+incrementing', ...(engine.isPostgres ? ['xmin'] : [])];

  test('the tables are listed before a mode is chosen, and then with what that mode needs', async (t) => {
    const db = await engine.database(t);
    await db.query(`CREATE TABLE items (id ${serial}); CREATE TABLE tags (name int)`);
    const list = async (settings) => {
      const context = { log: silentLog, signal: t.signal };
      const { tables } = await jdbcSource('confluent').listTables(db.config(settings), context);
      return tables.filter(({ name }) => /\.(items|tags)$/.test(name));
    };
    const [items, tags] = await list({ mode: 'timestamp' });
    assert.deepEqual([items.columns[0].name, items.needs, tags.needs], ['id', [], []]);
    const chosen = await list({ mode: 'incrementing', 'table.whitelist': items.entry });
    assert.deepEqual(
      chosen.map(({ isRead }) => isRead),
      [true, false],
    );
    assert.match(chosen[1].needs.join(), /no auto-increment column/);
  });

  for (const mode of modes) {
    test(`mode=${mode} passes the acceptance checks`, async (t) => {
      const db = await engine.database(t);
      const fixture = async () => {
        await db.query(`DROP TABLE IF EXISTS items; CREATE TABLE items (id ${serial}, at ${stamp(6)} NOT NULL)`);
        return {
          config: db.config({ mode, 'timestamp.column.name': 'at', 'topic.prefix': 'accepted-' }),
          write: (numbers) => db.query(`INSERT INTO items VALUES ${numbers.map((id) => `(${id}, ${now})`)}`),
          numberOf: ({ value }) => Number(value.get('id')),
        };
      };
      for (const { name, run } of sourceChecks(jdbcSource('confluent'), fixture)) await t.test(name, run);
    });
  }
}
