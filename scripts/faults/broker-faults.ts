import kafkajs from 'kafkajs';
import { KafkaClient } from '../../src/kafka/index.js';
import { WireWriter } from '../../src/kafka/protocol/wire.js';
import { silentLogger } from '../../src/support/logger.js';
import type { KafkaNode } from '../stack/kafka.js';
import { SINK_BATCH_BYTES, WORKERS } from './cluster.js';
import { PARTITIONS } from './reader.js';
import { type Fault, inEach, type Scene } from './scene.js';
import type { Servers } from './servers.js';
import { until } from './until.js';

const ALTER_CLIENT_QUOTAS = 49;
/** Bytes a second, which a large transaction exceeds. A broker gives a consumer no batch that is over its quota. */
const QUOTAS = [
  { client: 'task', key: 'producer_byte_rate', rate: 32 * 1024 },
  { client: 'sink', key: 'consumer_byte_rate', rate: 2 * SINK_BATCH_BYTES },
];
const METADATA_INTERVAL_MS = 250;

/** `via` is the broker to ask, for when others are frozen. */
async function partitionsOf(
  { asAdmin }: Servers,
  topics?: string[],
  via?: KafkaNode,
): Promise<kafkajs.PartitionMetadata[]> {
  const metadata = await asAdmin((admin) => admin.fetchTopicMetadata(topics && { topics }), via);
  return metadata.topics.flatMap(({ partitions }) => partitions);
}

async function awaitFullReplicas(servers: Servers): Promise<void> {
  const areInSync = async (): Promise<boolean> =>
    (await partitionsOf(servers)).every(({ isr, replicas }) => isr.length === replicas.length);
  await until('all replicas to be in sync', areInSync, METADATA_INTERVAL_MS);
}

/** Moves the first `count` partitions of each topic, and waits until the first of the brokers leads them. */
async function reassign(
  servers: Servers,
  topics: string[],
  brokers: readonly KafkaNode[],
  count = PARTITIONS,
): Promise<void> {
  const replicas = brokers.map(({ id }) => id);
  const partitionAssignment = Array.from({ length: count }, (_, partition) => ({ partition, replicas }));
  const moves = topics.map((topic) => ({ topic, partitionAssignment }));
  await until('a reassignment', () =>
    servers.asAdmin((admin) => admin.alterPartitionReassignments({ topics: moves })).then(() => true),
  );
  const haveMoved = async (): Promise<boolean> =>
    (await partitionsOf(servers, topics)).every(
      ({ partitionId, leader, isr }) =>
        partitionId >= count || (leader === replicas[0] && `${isr.toSorted()}` === `${replicas.toSorted()}`),
    );
  await until('the partitions to move', haveMoved, METADATA_INTERVAL_MS);
}

/** Replaces all that the topics set for themselves. */
function configure({ asAdmin }: Servers, topics: string[], config: Readonly<Record<string, string>>): Promise<void> {
  const configEntries = Object.entries(config).map(([name, value]) => ({ name, value }));
  const resources = topics.map((name) => ({ type: kafkajs.ConfigResourceTypes.TOPIC, name, configEntries }));
  return until('a topic config', () => asAdmin((admin) => admin.alterConfigs({ validateOnly: false, resources })));
}

/** Returns the function that thaws the broker. */
function freeze({ pid }: KafkaNode): () => void {
  if (pid === undefined) throw new Error('The broker is not running.');
  process.kill(pid, 'SIGSTOP');
  return () => void process.kill(pid, 'SIGCONT');
}

const threeBrokers = ({ servers, random }: Scene): [KafkaNode, KafkaNode, KafkaNode] =>
  random.shuffled(servers.kafka.brokers) as [KafkaNode, KafkaNode, KafkaNode];

/** Null removes the quota. kafkajs lacks this request. */
async function setQuota({ kafka }: Servers, clientId: string, key: string, rate: number | null): Promise<void> {
  const client = new KafkaClient({ 'bootstrap.servers': kafka.directBootstrap }, silentLogger);
  const value = Buffer.alloc(8);
  value.writeDoubleBE(rate ?? 0);
  const entry = new WireWriter().int32(1).int32(1).string('client-id').string(clientId).int32(1).string(key).finish();
  const body = [...entry, value, Buffer.of(rate === null ? 1 : 0, 0)];
  await until(`the quota of ${clientId}`, async () => {
    const { controller } = await client.metadata([], false, AbortSignal.timeout(5000));
    const reply =
      controller && (await client.shared.to(controller).sendRaw({ apiKey: ALTER_CLIENT_QUOTAS, apiVersion: 0, body }));
    // The entry's error code follows the throttle time and the number of entries.
    return reply?.readInt16BE(8) === 0;
  }).finally(() => client.close());
}

export const BROKER_FAULTS = {
  'broker-kill': async ({ servers, random }) => {
    const broker = random.pick(servers.kafka.brokers);
    await broker.kill();
    await broker.start();
    await awaitFullReplicas(servers);
  },

  /** Turns each partition's list of replicas, so that the controller elects the next one. */
  'leader-move': async ({ servers: { asAdmin } }) => {
    const { topics } = await asAdmin((admin) => admin.fetchTopicMetadata());
    const moves = topics.map(({ name, partitions }) => ({
      topic: name,
      partitionAssignment: partitions.map(({ partitionId, replicas }) => ({
        partition: partitionId,
        replicas: [...replicas.slice(1), ...replicas.slice(0, 1)],
      })),
    }));
    await asAdmin((admin) => admin.alterPartitionReassignments({ topics: moves }));
    const haveMoved = async (): Promise<boolean> =>
      (await asAdmin((admin) => admin.fetchTopicMetadata())).topics.every(({ name, partitions }) => {
        const wanted = moves.find(({ topic }) => topic === name)?.partitionAssignment ?? [];
        return wanted.every(({ partition, replicas }) =>
          partitions.some(({ partitionId, leader }) => partitionId === partition && leader === replicas[0]),
        );
      });
    await until('the leaders to move', haveMoved, METADATA_INTERVAL_MS);
  },

  /** One partition of the topic that a sink reads is left with one replica, whose broker freezes. */
  'offline-partition': async (scene) => {
    const { servers, clusters } = scene;
    const brokers = threeBrokers(scene);
    const topics = clusters.map(({ insertSink }) => insertSink.source.topic);
    await configure(servers, topics, { 'min.insync.replicas': '1' });
    await reassign(servers, topics, brokers.slice(0, 1), 1);
    const thaw = freeze(brokers[0]);
    // The source that writes to the partition must wait for it, and under exactly-once it holds up readers of offsets.
    await inEach(scene, (cluster) => {
      const others = cluster.mode === 'at-least-once' ? cluster.logSources.slice(1) : [];
      return scene.flowing(cluster, { only: others });
    })
      .then(() => awaitOffline(servers, topics, brokers[1]))
      .finally(thaw);
    await reassign(servers, topics, brokers, 1);
    await configure(servers, topics, {});
    await awaitFullReplicas(servers);
  },

  /** A leader goes on alone, and is then replaced by the replica that has missed those records. */
  'unclean-election': async (scene) => {
    const { servers, clusters } = scene;
    const brokers = threeBrokers(scene);
    const [leader, laggard, bystander] = brokers;
    const sources = clusters.map(({ insertSink }) => insertSink.source);
    const topics = sources.map(({ topic }) => topic);
    const awaitLeader = (id: number): Promise<void> =>
      until(
        `broker ${id} to lead alone`,
        async () => (await partitionsOf(servers, topics, bystander)).every(({ isr }) => `${isr}` === `${id}`),
        METADATA_INTERVAL_MS,
      );
    await configure(servers, topics, { 'min.insync.replicas': '1', 'unclean.leader.election.enable': 'true' });
    await reassign(servers, topics, [leader, laggard]);
    const endExcuses = sources.map(({ history }) => history.excuseUnread());
    const thawLaggard = freeze(laggard);
    await awaitLeader(leader.id);
    await inEach(scene, (cluster) => scene.flowing(cluster, { only: [cluster.insertSink] }));
    const thawLeader = freeze(leader);
    thawLaggard();
    await awaitLeader(laggard.id).finally(thawLeader);
    await configure(servers, topics, {});
    await reassign(servers, topics, [laggard, leader, bystander]);
    // The old leader may have acknowledged more records after it woke, until it learned that it no longer leads.
    await until('Postgres', async () => {
      for (const [index, { table }] of sources.entries()) endExcuses[index]?.(await table.highest());
      return true;
    });
    await awaitFullReplicas(servers);
  },

  /** Every connector must go on delivering while its clients are throttled. */
  quota: async (scene) => {
    const seats = [...Array(WORKERS).keys()];
    const setAll = (isOn: boolean): Promise<unknown> =>
      Promise.all(
        seats.flatMap((seat) =>
          QUOTAS.map(({ client, key, rate }) => setQuota(scene.servers, `${seat}/${client}`, key, isOn ? rate : null)),
        ),
      );
    const isThrottled = scene.servers.network.watchThrottling();
    await setAll(true);
    const burstUnlessThrottled = (): boolean => {
      if (isThrottled()) return true;
      scene.clusters[0]?.insertSink.table.burst();
      return false;
    };
    await until('a producer to be throttled', burstUnlessThrottled, 1500);
    await inEach(scene, (cluster) => scene.flowing(cluster, { mayLag: true }));
    await setAll(false);
  },
} satisfies Record<string, Fault>;

function awaitOffline(servers: Servers, topics: string[], via: KafkaNode): Promise<void> {
  // kafkajs throws when a partition has no leader.
  const isOffline = (): Promise<boolean> =>
    partitionsOf(servers, topics, via).then(
      (partitions) => partitions.some(({ leader }) => leader === -1),
      (error: { type?: string; cause?: { type?: string } }) => (error.cause ?? error).type === 'LEADER_NOT_AVAILABLE',
    );
  return until('the partition to be offline', isOffline, METADATA_INTERVAL_MS);
}
