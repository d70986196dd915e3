import { isConnectorJob, type JobId, sortJobs } from '../job-id.js';

/** Repeated revocations wait 40, 1,600, 64,000... ms, so that workers joining one by one do not churn the work. */
const REVOCATION_BACKOFF_BASE_MS = 40;

export interface Share {
  readonly assigned: JobId[];
  readonly revoked: JobId[];
}

/** What a leader remembers of the last round that it led. */
export interface LeaderMemory {
  readonly members: ReadonlySet<string>;
  /** The work that was in members' hands after the round, or that waits for its departed member. */
  readonly work: ReadonlySet<JobId>;
  /** When lost work stops waiting. */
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

export interface Round {
  /** The work that each member holds. */
  readonly members: ReadonlyMap<string, readonly JobId[]>;
  readonly configured: ReadonlySet<JobId>;
  readonly memory: LeaderMemory;
  readonly now: number;
  readonly maxDelayMs: number;
}

export interface Decision {
  readonly shares: ReadonlyMap<string, Share>;
  /** When members should join again; 0 for no need. */
  readonly delayMs: number;
  readonly memory: LeaderMemory;
}

/** A member's part in a round. Connectors and tasks are balanced separately, so there is one for each kind. */
interface Hand {
  readonly jobs: JobId[];
  readonly share: Share;
}

const KINDS = [isConnectorJob, (job: JobId): boolean => !isConnectorJob(job)];

function emptyShares(members: Iterable<string>): Map<string, Share> {
  return new Map([...members].sort().map((member) => [member, { assigned: [], revoked: [] }]));
}

/** Members have stopped everything, and get it back in one round robin: connectors first, then tasks. */
export function assignEagerly({ members, configured }: Round): Decision {
  const shares = emptyShares(members.keys());
  const order = [...shares.values()];
  const jobs = KINDS.flatMap((isOfKind) => sortJobs(configured).filter(isOfKind));
  for (const [index, job] of jobs.entries()) order[index % order.length]?.assigned.push(job);
  return { shares, delayMs: 0, memory: NO_MEMORY };
}

/** Work stays where it is. What must move is revoked in one round and assigned in the next, so it never runs twice. */
export function assignCooperatively(round: Round): Decision {
  const { members, configured, memory, now, maxDelayMs } = round;
  const holders = new Map<JobId, number>();
  for (const job of [...members.values()].flat()) holders.set(job, (holders.get(job) ?? 0) + 1);
  const mayKeep = (job: JobId): boolean => configured.has(job) && holders.get(job) === 1;

  const unheld = sortJobs([...configured].filter((job) => !holders.has(job)));
  const lost = unheld.filter((job) => memory.work.has(job));
  const waitUntil = lost.length > 0 ? deadlineForLostWork(round) : null;
  const free = waitUntil === null ? unheld : unheld.filter((job) => !memory.work.has(job));

  const shares = emptyShares(members.keys());
  for (const [member, share] of shares)
    share.revoked.push(...(members.get(member) ?? []).filter((job) => !mayKeep(job)));
  const handsByKind = KINDS.map((isOfKind) => {
    const hands = [...shares].map(([member, share]) => ({
      share,
      jobs: sortJobs((members.get(member) ?? []).filter((job) => isOfKind(job) && mayKeep(job))),
    }));
    deal(free.filter(isOfKind), hands);
    return hands;
  });

  const surplus = waitUntil === null ? handsByKind.flatMap(surplusOf) : [];
  const postponed = surplus.length > 0 && memory.revokedForBalance && maxDelayMs > 0;
  if (!postponed) for (const [hand, count] of surplus) hand.share.revoked.push(...hand.jobs.splice(-count));

  const postponements = surplus.length > 0 ? memory.postponements + (postponed ? 1 : 0) : 0;
  const backoffMs = postponed ? Math.min(REVOCATION_BACKOFF_BASE_MS ** postponements, maxDelayMs) : 0;
  const inHand = handsByKind.flat().flatMap(({ jobs }) => jobs);
  return {
    shares,
    delayMs: waitUntil === null ? backoffMs : waitUntil - now,
    memory: {
      members: new Set(members.keys()),
      work: new Set(waitUntil === null ? inHand : [...inHand, ...lost]),
      waitUntil,
      revokedForBalance: surplus.length > 0 && !postponed,
      postponements,
    },
  };
}

/** Null when lost work is to be handed out now. A member that comes back early does not shorten the wait. */
function deadlineForLostWork({ members, memory, now, maxDelayMs }: Round): number | null {
  const someoneLeft = [...memory.members].some((member) => !members.has(member));
  const deadline = memory.waitUntil ?? (someoneLeft ? now + maxDelayMs : now);
  return deadline > now ? deadline : null;
}

function deal(jobs: readonly JobId[], hands: readonly Hand[]): void {
  for (const job of jobs) {
    const lightest = hands.reduce((best, hand) => (hand.jobs.length < best.jobs.length ? hand : best));
    lightest.jobs.push(job);
    lightest.share.assigned.push(job);
  }
}

/** Each hand may keep an even part, and the fullest hands share the remainder. */
function surplusOf(hands: readonly Hand[]): [hand: Hand, count: number][] {
  const total = hands.reduce((sum, { jobs }) => sum + jobs.length, 0);
  const dealtTo = (hand: Hand): number => (hand.jobs.some((job) => hand.share.assigned.includes(job)) ? 1 : 0);
  // Among equals, a hand that was just dealt to keeps the odd job: nothing is assigned and revoked in one round.
  const fullestFirst = hands.toSorted((a, b) => b.jobs.length - a.jobs.length || dealtTo(b) - dealtTo(a));
  return fullestFirst.flatMap((hand, rank): [Hand, number][] => {
    const allowed = Math.floor(total / hands.length) + (rank < total % hands.length ? 1 : 0);
    return hand.jobs.length > allowed ? [[hand, hand.jobs.length - allowed]] : [];
  });
}
