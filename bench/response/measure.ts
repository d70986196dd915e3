import type { ConnectorConfig } from '../../scripts/stack/connectors.js';
import { type Properties, request, type Worker } from '../../scripts/stack/index.js';
import { say, step } from '../../scripts/stack/progress.js';
import { sleep } from '../../src/api/index.js';
import type { Contender } from '../contenders.js';
import { duration, median, percentile, sum } from '../figures.js';
import { type Rig, withLog } from '../scale/rig.js';
import { Trial } from '../scale/trial.js';
import { coresByThread } from '../usage.js';
import { LatencyProbe, TABLE, TABLE_COLUMNS } from './latency.js';

export const PER_SECOND = 500;
export const ROUND_TRANSACTIONS = 2000;
export const IDLE_MS = 5000;
/** Enough for both runtimes to compile their hot code, at a pace that saves time. */
export const WARM_UP_TRANSACTIONS = 20_000;
const WARM_UP_PER_SECOND = 2500;
const SETTLE_MS = 2000;
const HEALTH_POLL_MS = 10;

export interface Tuning {
  readonly title: string;
  readonly settings: ConnectorConfig;
}

export interface Latency {
  readonly tuning: Tuning;
  /** Of each round, in milliseconds. */
  readonly medians: readonly number[];
  readonly tails: readonly number[];
}

export interface Result {
  readonly contender: Contender;
  /** In the order of the tunings. */
  readonly latencies: readonly Latency[];
  readonly idleCores: readonly number[];
  readonly startsMs: readonly number[];
}

/** Runs `work` with a connector that is streaming. */
function withProbe<T>(
  rig: Rig,
  worker: Worker,
  { settings }: Tuning,
  work: (probe: LatencyProbe) => Promise<T>,
): Promise<T> {
  return Trial.run(rig, worker, async (trial) => {
    await trial.createTables([TABLE], TABLE_COLUMNS);
    await trial.startConnector(settings);
    await trial.untilStreaming();
    const probe = new LatencyProbe(trial);
    return work(probe).finally(() => probe.close());
  });
}

async function measureLatency(probe: LatencyProbe, tuning: Tuning, rounds: number): Promise<Latency> {
  const [medians, tails]: [number[], number[]] = [[], []];
  for (let round = 1; round <= rounds; round++) {
    const delays = await probe.measure(ROUND_TRANSACTIONS, PER_SECOND);
    const [middle, tail] = [median(delays), percentile(delays, 0.99)];
    medians.push(middle);
    tails.push(tail);
    say(`  round ${round}  ${tuning.title}: median ${duration(middle)}, 99th percentile ${duration(tail)}`);
  }
  return { tuning, medians, tails };
}

/** The launcher's own checks are too far apart for this. */
async function timeStart(contender: Contender, properties: Properties, signal: AbortSignal): Promise<number> {
  const began = performance.now();
  const starting = contender.start(properties, undefined);
  let hasFailed = false;
  starting.catch(() => {
    hasFailed = true;
  });
  const health = () => request(`${properties.listeners}`, 'GET', '/health').catch(() => null);
  while (!hasFailed && (await health())?.status !== 200) await sleep(HEALTH_POLL_MS, signal);
  const elapsedMs = performance.now() - began;
  await (await starting).stop();
  say(`  healthy after ${duration(elapsedMs)}`);
  return elapsedMs;
}

/** The last tuning is the one left idle. The worker is gone when this resolves. */
export async function measure(
  rig: Rig,
  contender: Contender,
  tunings: readonly Tuning[],
  rounds: number,
): Promise<Result> {
  const properties = await rig.workerProperties();
  const worker = await step(`Starting ${contender.title}`, () => contender.start(properties, undefined));
  const latencies: Latency[] = [];
  const idleCores: number[] = [];
  try {
    for (const tuning of tunings) {
      await withProbe(rig, worker, tuning, async (probe) => {
        if (latencies.length === 0) await probe.measure(WARM_UP_TRANSACTIONS, WARM_UP_PER_SECOND);
        await probe.measure(PER_SECOND, PER_SECOND);
        latencies.push(await measureLatency(probe, tuning, rounds));
        if (tuning !== tunings.at(-1)) return;
        await sleep(SETTLE_MS, rig.signal);
        const idle = (): Promise<void> => sleep(IDLE_MS, rig.signal);
        while (idleCores.length < rounds) idleCores.push(sum(await coresByThread(worker.pid, idle)));
      });
    }
  } catch (error) {
    throw withLog(error, worker);
  } finally {
    await worker.stop();
  }
  const startsMs: number[] = [];
  while (startsMs.length < rounds) startsMs.push(await timeStart(contender, properties, rig.signal));
  return { contender, latencies, idleCores, startsMs };
}
