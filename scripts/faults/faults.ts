import { setTimeout as delay } from 'node:timers/promises';
import { FAILPOINTS, type Trap } from '../../src/runtime/source/failpoints.js';
import { type Cluster, WITH_OWN_OFFSETS_TOPIC, WORKERS } from './cluster.js';
import type { Selector } from './network.js';
import type { Random } from './random.js';
import { BROKERS, type Servers } from './servers.js';
import { until } from './until.js';

/** What a fault acts on. One that concerns a worker hits one in each cluster. */
export interface Scene {
  readonly servers: Servers;
  readonly clusters: readonly Cluster[];
  readonly random: Random;
  readonly sessionTimeoutMs: number;
  /** Waits until every connector has delivered a row that is yet to be written. With a label, the wait is reported. */
  flowing(cluster: Cluster, timed?: { readonly label: string; readonly since: number }): Promise<void>;
}

/** Resolves when all that it broke has been mended. */
type Fault = (scene: Scene) => Promise<void>;

const ofWorker =
  (seat: number): Selector =>
  ({ clientId }) =>
    clientId.startsWith(`${seat}/`);

const producers: Selector = ({ produces }) => produces;

async function inEach({ clusters }: Scene, work: (cluster: Cluster) => Promise<void>): Promise<void> {
  await Promise.all(clusters.map(work));
}

/** Workers return only after the others have taken over in every cluster, so that starting them slows no takeover. */
async function replace(scene: Scene, seat: number, how: 'kill' | 'stop'): Promise<void> {
  const timed = { label: how === 'kill' ? 'a kill' : 'a clean stop', since: performance.now() };
  await inEach(scene, async (cluster) => {
    const { code } = await cluster.worker(seat)[how]();
    if (how === 'stop' && code !== 0) throw new Error(`A worker that was asked to stop ended with code ${code}.`);
    await scene.flowing(cluster, timed);
  });
  await inEach(scene, (cluster) => cluster.startWorker(seat));
}

/** The frozen worker wakes only when others have taken its work, and so its session has expired. */
async function wakeAsZombie(scene: Scene, cluster: Cluster, pid: number): Promise<void> {
  await scene.flowing(cluster);
  process.kill(pid, 'SIGCONT');
}

function atFailpoint(signal: Trap['signal']): Fault {
  return (scene) =>
    inEach(scene, async (cluster) => {
      const name = scene.random.pick(FAILPOINTS[cluster.mode]);
      cluster.traps.set(name, { signal, passes: 0 });
      let victim = 0;
      await until(`a worker to reach the failpoint ${name}`, () => {
        victim = cluster.traps.takeVictim() ?? 0;
        return victim !== 0;
      });
      if (signal === 'SIGSTOP') return wakeAsZombie(scene, cluster, victim);
      const seat = cluster.seatOf(victim);
      await cluster.worker(seat).exited;
      await scene.flowing(cluster);
      await cluster.startWorker(seat);
    });
}

async function awaitFullReplicas({ asAdmin }: Servers): Promise<void> {
  const partitions = async () =>
    (await asAdmin((admin) => admin.fetchTopicMetadata())).topics.flatMap((topic) => topic.partitions);
  const areInSync = async (): Promise<boolean> => (await partitions()).every(({ isr }) => isr.length === BROKERS);
  await until('all replicas to be in sync', areInSync, 250);
}

/** Turns each partition's list of replicas, so that the controller elects the next one. */
async function moveLeaders({ servers: { asAdmin } }: Scene): Promise<void> {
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
  await until('the leaders to move', haveMoved, 250);
}

export const FAULTS = {
  kill: (scene) => replace(scene, scene.random.below(WORKERS), 'kill'),

  /** Dies with records that no broker has, while its offsets can still be stored. */
  'kill-unsent': async (scene) => {
    // A connector with an offsets topic of its own stores them through the producer whose requests are dropped.
    const cluster = scene.clusters.find(({ mode }) => mode === 'at-least-once');
    const spared = await cluster?.seatOfTask(WITH_OWN_OFFSETS_TOPIC);
    const seat = scene.random.pick([...Array(WORKERS).keys()].filter((each) => each !== spared));
    const { network } = scene.servers;
    const isHit = network.harm('drop-requests', ({ clientId, produces }) => produces && clientId === `${seat}/task`);
    await until('a record to be dropped', isHit);
    await delay(scene.sessionTimeoutMs / 2);
    await inEach(scene, async (cluster) => void (await cluster.worker(seat).kill()));
    network.heal();
    await inEach(scene, (cluster) => scene.flowing(cluster));
    await inEach(scene, (cluster) => cluster.startWorker(seat));
  },

  zombie: (scene) => {
    const seat = scene.random.below(WORKERS);
    return inEach(scene, (cluster) => {
      const { pid } = cluster.worker(seat);
      process.kill(pid, 'SIGSTOP');
      return wakeAsZombie(scene, cluster, pid);
    });
  },

  'failpoint-kill': atFailpoint('SIGKILL'),
  'failpoint-zombie': atFailpoint('SIGSTOP'),

  'rolling-restart': async (scene) => {
    for (const seat of scene.random.shuffled([...Array(WORKERS).keys()])) {
      await replace(scene, seat, 'stop');
      await inEach(scene, (cluster) => until('the group to settle', () => cluster.isSettled(), 200));
    }
  },

  'broker-kill': async ({ servers, random }) => {
    const broker = random.pick(servers.kafka.brokers);
    await broker.kill();
    await broker.start();
    await awaitFullReplicas(servers);
  },

  'leader-move': moveLeaders,

  'drop-replies': async ({ servers: { network }, random }) => {
    await until('a reply to be dropped', network.harm('drop-replies', producers));
    await delay(200);
    network.heal();
    // Otherwise the producers find out by their request timeout.
    if (random.below(2) === 0) network.cut(producers);
  },

  'delay-replies': async ({ servers: { network }, random }) => {
    await until('a reply to be held', network.harm('hold-replies', producers));
    await delay(random.pick([300, 1000, 3500]));
    network.heal();
  },

  'cut-links': async ({ servers: { network }, random }) => {
    for (let cuts = 0; cuts < 3; cuts++) {
      network.cut(() => true);
      await delay(random.below(200));
    }
  },

  /** A worker can reach no broker until the others have taken its work, though it can still reach Postgres. */
  partition: async (scene) => {
    const { network } = scene.servers;
    const victim = ofWorker(scene.random.below(WORKERS));
    network.harm('drop-requests', victim);
    await inEach(scene, (cluster) => scene.flowing(cluster));
    network.heal();
    network.cut(victim);
  },

  'postgres-restart': ({ servers }) => servers.postgres.restart(),

  'postgres-crash': async ({ servers: { postgres } }) => {
    await postgres.crash();
    await postgres.start();
  },
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;

export const FAULT_NAMES = Object.keys(FAULTS) as FaultName[];
