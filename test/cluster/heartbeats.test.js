import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { WorkerHeartbeats } from '#src/cluster/group/heartbeats.js';
import { Lease } from '#src/runtime/task/lease.js';

test('a heartbeat goes out at once when a rebalance is expected', async () => {
  let beats = 0;
  const heartbeats = new WorkerHeartbeats(
    { heartbeat: async () => beats++ },
    { intervalMs: 3000, sessionTimeoutMs: 60_000, lease: Lease.create() },
  );
  const stop = new AbortController();
  heartbeats.follow({ memberId: 'm', generation: 1 });
  const running = heartbeats.run(stop.signal);
  heartbeats.hurry();
  await nextTurn();
  assert.ok(beats > 0);
  stop.abort();
  await running;
});
