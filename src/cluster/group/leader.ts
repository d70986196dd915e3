import type { JoinResult } from '../../kafka/index.js';
import type { ConfigStore } from '../../storage/config-store.js';
import { configuredJobs, type JobId } from '../job-id.js';
import { assignCooperatively, assignEagerly, type LeaderMemory, NO_MEMORY } from './assignor.js';
import { decodeMetadata, encodeAssignment } from './protocol.js';

/** The assignment's delay is an int32. */
const MAX_DELAY_MS = 2 ** 31 - 1;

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

  /** Called when another worker may have led, which makes the memory of the last rebalance stale. */
  forget(): void {
    this.memory = NO_MEMORY;
    this.owners = new Map();
  }

  async assign(
    group: JoinResult,
    version: number,
    signal: AbortSignal,
  ): Promise<{ memberId: string; assignment: Buffer }[]> {
    const members = group.members.map(({ memberId, metadata }) => ({ memberId, ...decodeMetadata(metadata) }));
    let highestOffset = -1n;
    for (const { configOffset } of members) if (configOffset > highestOffset) highestOffset = configOffset;
    if (this.configs.offset < highestOffset) await this.configs.refresh(signal);
    const configMismatch = this.configs.offset < highestOffset;

    const heldJobs = new Map(members.map(({ memberId, allocation }) => [memberId, allocation?.assigned ?? []]));
    const decision = configMismatch
      ? null
      : (version === 0 ? assignEagerly : assignCooperatively)({
          members: heldJobs,
          configured: configuredJobs(this.configs.connectors),
          memory: this.memory,
          now: Math.round(performance.now()),
          maxDelayMs: Math.min(this.maxDelayMs, MAX_DELAY_MS),
        });
    this.followerUrls = members.filter(({ memberId }) => memberId !== group.memberId).map(({ url }) => url);
    this.memory = decision?.memory ?? this.memory;
    this.owners = new Map();

    return members.map(({ memberId, url }) => {
      const { assigned = [], revoked = [] } = decision?.shares.get(memberId) ?? {};
      for (const job of [...(heldJobs.get(memberId) ?? []), ...assigned]) this.owners.set(job, url);
      const assignment = encodeAssignment(version, {
        configMismatch,
        leaderId: group.memberId,
        leaderUrl: this.url,
        configOffset: configMismatch ? highestOffset : this.configs.offset,
        assigned,
        revoked,
        delayMs: decision?.delayMs ?? 0,
      });
      return { memberId, assignment };
    });
  }
}
