import { test } from 'node:test';
import { sourceChecks } from 'penstock/testing';
import { jdbcSource } from '#connectors/jdbc/source/connector.js';

export function acceptance(engine) {
  const { serial, stamp, now } = engine.sql;
  const modes = ['bulk', 'incrementing', 'timestamp', 'timestamp+incrementing', ...(engine.isPostgres ? ['xmin'] : [])];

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
