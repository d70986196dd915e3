import kafkajs from 'kafkajs';
import { postgresSource } from '../../scripts/stack/connectors.js';
import { request } from '../../scripts/stack/index.js';
import { cpuMicros, peakResidentBytes } from '../usage.js';
import { type Case, type Stage, withWorker } from './case.js';
import { judgeGrowth, type Run, sizesOf, type Work } from './growth.js';
import type { Rig } from './rig.js';

const WORK: Work = { unit: 'record', units: 1_000_000 };
const CONNECTORS = 100;
const RECORDS_AT_ONCE = 2500;

const connectorOf = (record: number): string => `connector_${record % CONNECTORS}`;

/** What compaction has yet to remove: one offset after another, of a hundred connectors. */
async function fillTopic(rig: Rig, topic: string, records: number): Promise<void> {
  const producer = rig.client.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  await producer.connect();
  for (let first = 0; first < records; first += RECORDS_AT_ONCE) {
    const messages = Array.from({ length: Math.min(RECORDS_AT_ONCE, records - first) }, (_, index) => {
      const lsn = first + index;
      const offset = { lsn_proc: lsn, messageType: 'COMMIT', lsn_commit: lsn, lsn, txId: lsn, ts_usec: 1.7e15 + lsn };
      return { key: JSON.stringify([connectorOf(lsn), { server: 'shop' }]), value: JSON.stringify(offset) };
    });
    await producer.send({ topic, messages });
  }
  await producer.disconnect();
}

async function runAt(stage: Stage, records: number): Promise<Run> {
  const { rig } = stage;
  const properties = await rig.workerProperties();
  const last = records - 1;
  const name = connectorOf(last);
  await withWorker(
    stage,
    async ({ url }) => {
      const config = { ...postgresSource(rig.postgres), 'topic.prefix': 'shop' };
      const reply = await request(url, 'POST', '/connectors', { name, config, initial_state: 'STOPPED' });
      if (reply.status !== 201) throw new Error(`The worker refused the connector: ${reply.text}`);
    },
    properties,
  );
  await fillTopic(rig, `${properties['offset.storage.topic']}`, records);
  const began = performance.now();
  return withWorker(
    stage,
    async ({ url, pid }) => {
      const reply = await request<{ offsets?: { offset: { lsn: number } }[] }>(
        url,
        'GET',
        `/connectors/${name}/offsets`,
      );
      const replay = { ms: performance.now() - began, cpuMs: cpuMicros(pid) / 1000 };
      if (reply.body.offsets?.[0]?.offset.lsn !== last)
        throw new Error(`The last offset is ${last}, not ${reply.text}`);
      return { units: records, costs: { 'start and replay': replay }, peakBytes: peakResidentBytes(pid) };
    },
    properties,
  );
}

export const LONG_OFFSETS_TOPIC: Case = {
  name: 'offsets',
  title: 'An offsets topic of a million records, from the start until the last can be read',
  async run(stage) {
    const [tenth, full] = sizesOf(WORK, stage);
    return judgeGrowth(WORK, await runAt(stage, tenth), await runAt(stage, full));
  },
};
