import { test } from 'node:test';
import { hostileLoad } from '../support/load.js';

export function shortLoad(engine) {
  test('a short hostile load with a killed worker loses no row, where the JDBC SQL does', (t) =>
    hostileLoad(t, engine, {
      seed: 8,
      writers: 6,
      transactions: 40,
      lateMs: 500,
      kills: 1,
      sessionTimeoutMs: 6000,
      plantsLateRow: true,
      exactlyOnce: engine.name !== 'mariadb',
      // The planted row is as late as the run is long, which depends on the machine.
      settings: { 'poll.interval.ms': '100', 'overlap.window.ms': '600000', 'page.size': '200' },
    }));
}
