import { isConnectorJob, type JobId, sortJobs } from '../job-id.js';

/** Repeated revocations wait 40, 1,600, 64,000... ms, so that workers joining one by one do not churn the work. */
const REVOCATION_BACKOFF_BASE_MS = 40;

interface MemberAssignment {
  readonly assigned: JobId[];
  readonly revoked: JobId[];
}

/** What a leader remembers of the last round that it led. */
export interface LeaderMemory {
  readonly members: ReadonlySet<string>;
  /** The jobs that members held after the round, and those that wait for a departed member to come back. */
  readonly work: ReadonlySet<JobId>;
  /** When the jobs of a departed member stop waiting for it. */
  readonly waitUntil: number | null;
  readonly revokedForBalance: boolean;
  readonly postponements: number;
}

export const NO_MEMORY: LeaderMemory = {
  members: new Set(),
  work: new Set(),
  waitUntil: null,
  revokedForBalance: false,
  postponements: 0,
};

interface AssignorInput {
  /** The work that each member holds. */
  readonly members: ReadonlyMap<string, readonly JobId[]>;
  readonly configured: ReadonlySet<JobId>;
  readonly memory: LeaderMemory;
  readonly now: number;
  readonly maxDelayMs: number;
}

interface AssignorResult {
  readonly shares: ReadonlyMap<string, MemberAssignment>;
  /** When members should join again; 0 for no need. */
  readonly delayMs: number;
  readonly memory: LeaderMemory;
}

/** A member's jobs of one kind. Connectors and tasks are balanced separately. */
interface WorkerLoad {
  readonly jobs: JobId[];
  readonly share: MemberAssignment;
}

const KINDS = [isConnectorJob, (job: JobId): boolean => !isConnectorJob(job)];

function emptyAssignments(members: Iterable<string>): Map<string, MemberAssignment> {
  return new Map([...members].sort().map((member) => [member, { assigned: [], revoked: [] }]));
}

/** Members have stopped everything, and get it back in one round robin: connectors first, then tasks. */
export function assignEagerly({ members, configured }: AssignorInput): AssignorResult {
  const shares = emptyAssignments(members.keys());
  const order = [...shares.values()];
  const jobs = KINDS.flatMap((isOfKind) => sortJobs(configured).filter(isOfKind));
  for (const [index, job] of jobs.entries()) order[index % order.length]?.assigned.push(job);
  return { shares, delayMs: 0, memory: NO_MEMORY };
}

/** Work stays where it is. What must move is revoked in one round and assigned in the next, so it never runs twice. */
export function assignCooperatively(input: AssignorInput): AssignorResult {
  const { members, configured, memory, now, maxDelayMs } = input;
  const holders = new Map<JobId, number>();
  for (const job of [...members.values()].flat()) holders.set(job, (holders.get(job) ?? 0) + 1);
  const mayKeep = (job: JobId): boolean => configured.has(job) && holders.get(job) === 1;

  const unheld = sortJobs([...configured].filter((job) => !holders.has(job)));
  const lost = unheld.filter((job) => memory.work.has(job));
  const waitUntil = lost.length > 0 ? deadlineForLostWork(input) : null;
  const free = waitUntil === null ? unheld : unheld.filter((job) => !memory.work.has(job));

  const shares = emptyAssignments(members.keys());
  for (const [member, share] of shares)
    share.revoked.push(...(members.get(member) ?? []).filter((job) => !mayKeep(job)));
  const loadsByKind = KINDS.map((isOfKind) => {
    const loads = [...shares].map(([member, share]) => ({
      share,
      jobs: sortJobs((members.get(member) ?? []).filter((job) => isOfKind(job) && mayKeep(job))),
    }));
    assignToLeastLoaded(free.filter(isOfKind), loads);
    return loads;
  });

  const surplus = waitUntil === null ? loadsByKind.flatMap(surplusOf) : [];
  const postponed = surplus.length > 0 && memory.revokedForBalance && maxDelayMs > 0;
  if (!postponed) for (const [load, count] of surplus) load.share.revoked.push(...load.jobs.splice(-count));

  const postponements = surplus.length > 0 ? memory.postponements + (postponed ? 1 : 0) : 0;
  const backoffMs = postponed ? Math.min(REVOCATION_BACKOFF_BASE_MS ** postponements, maxDelayMs) : 0;
  const placed = loadsByKind.flat().flatMap(({ jobs }) => jobs);
  return {
    shares,
    delayMs: waitUntil === null ? backoffMs : waitUntil - now,
    memory: {
      members: new Set(members.keys()),
      work: new Set(waitUntil === null ? placed : [...placed, ...lost]),
      waitUntil,
      revokedForBalance: surplus.length > 0 && !postponed,
      postponements,
    },
  };
}

/** Null when lost work is to be handed out now. A member that comes back early does not shorten the wait. */
function deadlineForLostWork({ members, memory, now, maxDelayMs }: AssignorInput): number | null {
  const someoneLeft = [...memory.members].some((member) => !members.has(member));
  const deadline = memory.waitUntil ?? (someoneLeft ? now + maxDelayMs : now);
  return deadline > now ? deadline : null;
}

function assignToLeastLoaded(jobs: readonly JobId[], loads: readonly WorkerLoad[]): void {
  for (const job of jobs) {
    const lightest = loads.reduce((best, load) => (load.jobs.length < best.jobs.length ? load : best));
    lightest.jobs.push(job);
    lightest.share.assigned.push(job);
  }
}

/** How many jobs each member has too many. Each may keep an even part, and the most loaded members share the remainder. */
function surplusOf(loads: readonly WorkerLoad[]): [load: WorkerLoad, count: number][] {
  const total = loads.reduce((sum, { jobs }) => sum + jobs.length, 0);
  const gotNewJobs = (load: WorkerLoad): number => (load.jobs.some((job) => load.share.assigned.includes(job)) ? 1 : 0);
  // Among equals, a member that just got jobs keeps the odd one, so that no job is assigned and revoked in one round.
  const fullestFirst = loads.toSorted((a, b) => b.jobs.length - a.jobs.length || gotNewJobs(b) - gotNewJobs(a));
  return fullestFirst.flatMap((load, rank): [WorkerLoad, number][] => {
    const allowed = Math.floor(total / loads.length) + (rank < total % loads.length ? 1 : 0);
    return load.jobs.length > allowed ? [[load, load.jobs.length - allowed]] : [];
  });
}
