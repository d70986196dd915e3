import { setTimeout as delay } from 'node:timers/promises';
import { FAILPOINTS, type Trap } from '../../src/runtime/source/failpoints.js';
import { childrenOf } from '../stack/processes.js';
import { BROKER_FAULTS } from './broker-faults.js';
import { type Cluster, WORKERS } from './cluster.js';
import type { Selector } from './network.js';
import type { Pipeline } from './pipelines.js';
import { type Fault, inEach, type Scene, type SnapshotKind } from './scene.js';
import { until } from './until.js';

const producers: Selector = ({ produces }) => produces;

/** Workers return only after the others have taken over in every cluster, so that starting them slows no takeover. */
async function replace(scene: Scene, how: 'kill' | 'stop'): Promise<void> {
  await inEach(scene, async (cluster) => {
    const seat = scene.seatIn(cluster);
    // Only a worker with a streaming task shows how long a takeover takes.
    const streams = await cluster.runsAny(seat, cluster.logSources).catch(() => false);
    const timed = streams ? { label: how === 'kill' ? 'a kill' : 'a clean stop', since: performance.now() } : undefined;
    const { code } = await cluster.worker(seat)[how]();
    if (how === 'stop' && code !== 0) throw new Error(`A worker that was asked to stop ended with code ${code}.`);
    await scene.flowing(cluster, { timed });
  });
  await inEach(scene, (cluster) => cluster.startWorker(scene.seatIn(cluster)));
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

/** Each takes one worker away. */
const WORKER_FAULTS = {
  kill: (scene) => replace(scene, 'kill'),
  stop: (scene) => replace(scene, 'stop'),

  zombie: (scene) =>
    inEach(scene, (cluster) => {
      const { pid } = cluster.worker(scene.seatIn(cluster));
      process.kill(pid, 'SIGSTOP');
      return wakeAsZombie(scene, cluster, pid);
    }),

  'failpoint-kill': atFailpoint('SIGKILL'),
  'failpoint-zombie': atFailpoint('SIGSTOP'),

  /** A worker can reach no broker until the others have taken its work, though it can still reach Postgres. */
  partition: async (scene) => {
    const { network } = scene.servers;
    // A client id does not tell the clusters apart.
    const prefix = `${scene.seatIn(scene.clusters[0] as Cluster)}/`;
    const victim: Selector = ({ clientId }) => clientId.startsWith(prefix);
    const { heal } = network.harm('drop-requests', victim);
    await inEach(scene, (cluster) => scene.flowing(cluster));
    heal();
    network.cut(victim);
  },
} satisfies Record<string, Fault>;

/** Each harms what all workers depend on. */
const SERVER_FAULTS = {
  'leader-move': BROKER_FAULTS['leader-move'],
  quota: BROKER_FAULTS.quota,

  'drop-replies': async ({ servers: { network }, random }) => {
    const { isHit, heal } = network.harm('drop-replies', producers);
    await until('a reply to be dropped', isHit);
    await delay(200);
    heal();
    // Otherwise the producers find out by their request timeout.
    if (random.below(2) === 0) network.cut(producers);
  },

  'delay-replies': async ({ servers: { network }, random }) => {
    const { isHit, heal } = network.harm('hold-replies', producers);
    await until('a reply to be held', isHit);
    await delay(random.pick([300, 1000, 3500]));
    heal();
  },

  'cut-links': async ({ servers: { network }, random }) => {
    for (let cuts = 0; cuts < 3; cuts++) {
      network.cut(() => true);
      await delay(random.below(200));
    }
  },

  'postgres-restart': ({ servers }) => servers.postgres.restart(),

  'postgres-crash': async ({ servers: { postgres } }) => {
    await postgres.crash();
    await postgres.start();
  },
} satisfies Record<string, Fault>;

function oneOf(faults: Readonly<Record<string, Fault>>, scene: Scene): Fault {
  const [name, fault] = scene.random.pick(Object.entries(faults));
  scene.note(name);
  return fault;
}

/** The worker of each cluster that runs this connector's task just now. */
async function seatsOf({ clusters }: Scene, pipelineOf: (cluster: Cluster) => Pipeline): Promise<Scene['seatIn']> {
  const seats = await Promise.all(clusters.map((cluster) => cluster.seatOfTask(pipelineOf(cluster))));
  return (cluster) => seats[clusters.indexOf(cluster)] as number;
}

/** A fault that takes a worker away takes the one with the snapshot. */
function inSnapshot(kind: SnapshotKind): Fault {
  return async (scene) => {
    const fault = oneOf(scene.random.percent(70) ? WORKER_FAULTS : SERVER_FAULTS, scene);
    await scene.startSnapshot(kind);
    const seatIn = await seatsOf(scene, ({ snapshotSource }) => snapshotSource);
    await delay(scene.random.below(800));
    await fault({ ...scene, seatIn });
  };
}

/** Hits the Java host of the worker that has the Java source's task, or one of the Java sink's. */
function atHost(signal: 'SIGKILL' | 'SIGSTOP'): Fault {
  return async (scene) => {
    const which = scene.random.below(2);
    scene.note(which === 0 ? 'of the source' : 'of the sink');
    const seatIn = await seatsOf(scene, ({ java }) => java[which] as Pipeline);
    await inEach(scene, (cluster) => scene.flowing(cluster, { only: cluster.java }));
    await delay(scene.random.below(500));
    await inEach(scene, async (cluster) => {
      const { pid } = cluster.worker(seatIn(cluster));
      const hosts = childrenOf(pid);
      if (hosts.length === 0) throw new Error('A worker with a Java task has no Java host.');
      for (const host of hosts) process.kill(host, signal);
      await until('the worker to be rid of its host', () => !childrenOf(pid).some((host) => hosts.includes(host)), 250);
    });
  };
}

/** Only for a run with Java connectors. */
export const JAVA_FAULTS = { 'host-kill': atHost('SIGKILL'), 'host-freeze': atHost('SIGSTOP') } satisfies Record<
  string,
  Fault
>;

export const FAULTS = {
  ...WORKER_FAULTS,
  ...SERVER_FAULTS,
  ...BROKER_FAULTS,
  ...JAVA_FAULTS,

  /** Dies with records that no broker has, while its offsets can still be stored. */
  'kill-unsent': async (scene) => {
    // Not the connector with an offsets topic of its own, which stores them through the producer that is cut off.
    const seatIn = await seatsOf(scene, ({ insertSink }) => insertSink.source);
    const clientIds = scene.clusters.map((cluster) => `${seatIn(cluster)}/task`);
    const { isHit, heal } = scene.servers.network.harm(
      'drop-requests',
      ({ clientId, produces }) => produces && clientIds.includes(clientId),
    );
    await until('a record to be dropped', isHit);
    await delay(scene.sessionTimeoutMs / 2);
    await inEach(scene, async (cluster) => void (await cluster.worker(seatIn(cluster)).kill()));
    heal();
    await inEach(scene, (cluster) => scene.flowing(cluster));
    await inEach(scene, (cluster) => cluster.startWorker(seatIn(cluster)));
  },

  'rolling-restart': async (scene) => {
    for (const seat of scene.random.shuffled([...Array(WORKERS).keys()])) {
      await replace({ ...scene, seatIn: () => seat }, 'stop');
      await inEach(scene, (cluster) => cluster.settled());
    }
  },

  'in-initial-snapshot': inSnapshot('initial'),
  'in-incremental-snapshot': inSnapshot('incremental'),
  'in-blocking-snapshot': inSnapshot('blocking'),

  /** The second comes while the worker is away, often just as the others take over. */
  'two-at-once': async (scene) => {
    const [first, second] = [oneOf(WORKER_FAULTS, scene), oneOf(SERVER_FAULTS, scene)];
    const offsetMs = scene.random.below(scene.sessionTimeoutMs + 500);
    await Promise.all([first(scene), delay(offsetMs).then(() => second(scene))]);
  },
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;

export const FAULT_NAMES = Object.keys(FAULTS) as FaultName[];
