import type { Cluster } from './cluster.js';
import type { Pipeline } from './pipelines.js';
import type { Random } from './random.js';
import type { Servers } from './servers.js';

export type SnapshotKind = 'initial' | 'incremental' | 'blocking';

export interface FlowOptions {
  /** All the cluster's connectors by default. */
  readonly only?: readonly Pipeline[];
  /** Any row that has not arrived yet will do, however long ago it was written. */
  readonly mayLag?: boolean;
  /** Has the sources' wait reported under this label. */
  readonly timed?: { readonly label: string; readonly since: number };
}

/** What a fault acts on. One that concerns a worker hits one in each cluster. */
export interface Scene {
  readonly servers: Servers;
  readonly clusters: readonly Cluster[];
  readonly random: Random;
  readonly sessionTimeoutMs: number;
  /** The worker that a fault should hit. */
  seatIn(cluster: Cluster): number;
  /** Adds to the fault's line in the log, such as which others it is made of. */
  note(text: string): void;
  /** Waits until every connector has delivered a row that is yet to be written. */
  flowing(cluster: Cluster, options?: FlowOptions): Promise<void>;
  /** Resolves once a snapshot has begun in each cluster. */
  startSnapshot(kind: SnapshotKind): Promise<void>;
}

/** Resolves when all that it broke has been mended. */
export type Fault = (scene: Scene) => Promise<void>;

export async function inEach({ clusters }: Scene, work: (cluster: Cluster) => Promise<void>): Promise<void> {
  await Promise.all(clusters.map(work));
}
