import type { Contender } from './contenders.js';
import { median } from './figures.js';
import type { Measurement } from './trial.js';
import type { Scenario } from './workload.js';

export interface Run extends Measurement {
  /** The worker's highest resident size so far. */
  readonly peakBytes: number;
}

/** One contender in one scenario. */
export interface Entry {
  readonly contender: Contender;
  readonly scenario: Scenario;
  readonly runs: Run[];
  failed: boolean;
}

/** What a suite measured. A figure that is missing, or of a failed entry, is NaN, and so meets no target. */
export class Results {
  constructor(
    readonly entries: readonly Entry[],
    /** Rows a second from Postgres alone. */
    readonly ceilings: ReadonlyMap<Scenario, number>,
  ) {}

  get scenarios(): Scenario[] {
    return [...new Set(this.entries.map(({ scenario }) => scenario))];
  }

  get contenders(): Contender[] {
    return [...new Set(this.entries.map(({ contender }) => contender))];
  }

  entry(contender: Contender, scenario: Scenario): Entry | undefined {
    return this.entries.find((entry) => entry.contender === contender && entry.scenario === scenario);
  }

  median(contender: Contender, scenario: Scenario, metric: keyof Measurement): number {
    const entry = this.entry(contender, scenario);
    return median(entry && !entry.failed ? entry.runs.map((run) => run[metric]) : []);
  }

  ratio(one: Contender, other: Contender, scenario: Scenario, metric: keyof Measurement): number {
    return this.median(one, scenario, metric) / this.median(other, scenario, metric);
  }

  peakBytes(contender: Contender): number {
    const runs = this.entries.flatMap((entry) => (entry.contender === contender ? entry.runs : []));
    return runs.length > 0 ? Math.max(...runs.map(({ peakBytes }) => peakBytes)) : Number.NaN;
  }
}
