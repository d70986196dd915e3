import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startKafka } from '#scripts/stack/index.js';
import { GroupClient } from '#src/kafka/client/group-client.js';
import { deadline, newClient } from '../../kafka/support.js';

test("a join that a hung coordinator holds goes on at the next one, well before the group's rebalance timeout", async (t) => {
  const kafka = await startKafka({
    brokers: 2,
    settings: { 'broker.session.timeout.ms': 3000, 'broker.heartbeat.interval.ms': 500 },
  });
  t.after(() => kafka.stop());
  const client = newClient(t, { 'bootstrap.servers': kafka.bootstrap, 'request.timeout.ms': '2000' });
  const options = { groupId: 'hung', protocolType: 'test', sessionTimeoutMs: 6000, rebalanceTimeoutMs: 300_000 };
  const group = new GroupClient(client, options);
  const join = () => {
    const signal = deadline();
    return client.retrying(() => group.join('', [{ name: 'any', metadata: Buffer.alloc(0) }], signal), signal);
  };
  const first = await join();
  const { coordinator } = await client.callAny('GroupCoordinator', { groupId: 'hung', coordinatorType: 0 }, deadline());
  const { pid } = kafka.brokers.find(({ id }) => id === coordinator.nodeId);
  process.kill(pid, 'SIGSTOP');
  const second = await join().finally(() => process.kill(pid, 'SIGCONT'));
  assert.notEqual(second.memberId, first.memberId);
});
