import type { ConfigStore } from '../../storage/config-store.js';
import { configuredJobs, type JobId } from '../job-id.js';
import { assignCooperatively, assignEagerly, type LeaderMemory, NO_MEMORY } from './assignor.js';
import { decodeMetadata, encodeAssignment } from './protocol.js';

/** The assignment's delay is an int32. */
const LONGEST_DELAY_MS = 2 ** 31 - 1;

export interface Election {
  readonly memberId: string;
  readonly version: number;
  readonly members: readonly { readonly memberId: string; readonly metadata: Buffer }[];
}

/** The leader's half of a rebalance. */
export class Leader {
  followerUrls: readonly string[] = [];
  private memory: LeaderMemory = NO_MEMORY;
  private owners = new Map<JobId, string>();

  constructor(
    private readonly configs: ConfigStore,
    private readonly url: string,
    private readonly maxDelayMs: number,
  ) {}

  ownerUrl(job: JobId): string | null {
    return this.owners.get(job) ?? null;
  }

  /** What this worker remembers is only true while nobody else has led since. */
  forget(): void {
    this.memory = NO_MEMORY;
    this.owners = new Map();
  }

  async assign(election: Election, signal: AbortSignal): Promise<{ memberId: string; assignment: Buffer }[]> {
    const members = election.members.map(({ memberId, metadata }) => ({ memberId, ...decodeMetadata(metadata) }));
    let furthest = -1n;
    for (const { configOffset } of members) if (configOffset > furthest) furthest = configOffset;
    if (this.configs.offset < furthest) await this.configs.refresh(signal);
    const configMismatch = this.configs.offset < furthest;

    const holdings = new Map(members.map(({ memberId, allocation }) => [memberId, allocation?.assigned ?? []]));
    const decision = configMismatch
      ? null
      : (election.version === 0 ? assignEagerly : assignCooperatively)({
          members: holdings,
          configured: configuredJobs(this.configs.connectors),
          memory: this.memory,
          now: Math.round(performance.now()),
          maxDelayMs: Math.min(this.maxDelayMs, LONGEST_DELAY_MS),
        });
    this.followerUrls = members.filter(({ memberId }) => memberId !== election.memberId).map(({ url }) => url);
    this.memory = decision?.memory ?? this.memory;
    this.owners = new Map();

    return members.map(({ memberId, url }) => {
      const { assigned = [], revoked = [] } = decision?.shares.get(memberId) ?? {};
      for (const job of [...(holdings.get(memberId) ?? []), ...assigned]) this.owners.set(job, url);
      const assignment = encodeAssignment(election.version, {
        configMismatch,
        leaderId: election.memberId,
        leaderUrl: this.url,
        configOffset: configMismatch ? furthest : this.configs.offset,
        assigned,
        revoked,
        delayMs: decision?.delayMs ?? 0,
      });
      return { memberId, assignment };
    });
  }
}
