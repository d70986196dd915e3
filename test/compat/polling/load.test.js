import { test } from 'node:test';
import { startEngine } from '../../jdbc/support/engines.js';
import { hostileLoad } from '../../jdbc/support/load.js';

const PLAN = {
  seed: Number(process.env.PENSTOCK_TEST_SEED ?? 2024),
  writers: 12,
  transactions: 600,
  lateMs: 2500,
  kills: 3,
  sessionTimeoutMs: 6000,
  settings: { 'poll.interval.ms': '1000' },
};

for (const [name, exactlyOnce] of [
  ['postgres', true],
  ['mysql', true],
  ['mariadb', false],
]) {
  test(`${name} under hostile load loses no row, ${exactlyOnce ? 'exactly' : 'at least'} once`, async (t) => {
    const engine = await startEngine(name);
    t.after(engine.stop);
    await hostileLoad(t, engine, { ...PLAN, exactlyOnce });
  });
}
