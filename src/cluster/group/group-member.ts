import { type Logger, messageOf } from '../../api/index.js';
import type { DistributedSettings } from '../../config/settings/worker-settings.js';
import { ErrorCode, errorCodeOf, GroupClient, type KafkaClient, type Membership } from '../../kafka/index.js';
import type { Lease } from '../../runtime/task/lease.js';
import type { ConfigStore } from '../../storage/config-store.js';
import { Backoff } from '../../support/backoff.js';
import { abortable, Condition, withTimeout } from '../../support/waiting.js';
import type { Coordination, GroupView, Workload } from '../coordination.js';
import { clusterError } from '../error-codes.js';
import type { JobId } from '../job-id.js';
import { WorkerHeartbeats } from './heartbeats.js';
import { Leader } from './leader.js';
import { decodeAssignment, encodeMetadata, PROTOCOL_NAMES, type WorkerAssignment } from './protocol.js';

const FIRST_RETRY_DELAY_MS = 250;
const MAX_RETRY_DELAY_MS = 1000;
/** A few rounds in a row may fail as members come and go, so only longer trouble is worth a warning. */
const QUIET_OUTAGE_MS = 3000;
const WARNING_INTERVAL_MS = 30_000;
const LEAVE_TIMEOUT_MS = 2000;
const CONFIG_READ_TIMEOUT_MS = 10_000;
const NO_JOBS: ReadonlySet<JobId> = new Set();

/** The coordinator's answers that no retry can mend, with their remedies. */
const REFUSALS: ReadonlyMap<number, string> = new Map([
  [
    ErrorCode.INCONSISTENT_GROUP_PROTOCOL,
    'Something other than Kafka Connect uses this group: choose another group.id',
  ],
  [ErrorCode.GROUP_AUTHORIZATION_FAILED, "Allow the worker's principal to Read this group"],
  [ErrorCode.INVALID_SESSION_TIMEOUT, "Keep session.timeout.ms within the broker's group.min/max.session.timeout.ms"],
  [ErrorCode.INVALID_GROUP_ID, 'Choose another group.id'],
]);

interface GroupMemberOptions {
  readonly client: KafkaClient;
  readonly settings: DistributedSettings;
  readonly configs: ConfigStore;
  readonly lease: Lease;
  readonly url: string;
  readonly log: Logger;
  /** Called after each rebalance that this worker leads, before requests are served again. */
  onLeaderElected(view: GroupView, signal: AbortSignal): Promise<void>;
  onSettled(view: GroupView): void;
  /** Called when this worker drops its work, which other workers may have by now. */
  onDropped(): void;
  onFailure(error: Error): void;
}

/** Membership of a Connect group. Work runs only while an assignment and a live session cover it. */
export class GroupMember implements Coordination {
  lastView: GroupView | null = null;
  private readonly group: GroupClient;
  private readonly heartbeats: WorkerHeartbeats;
  private readonly leader: Leader;
  private readonly backoff = new Backoff(FIRST_RETRY_DELAY_MS, MAX_RETRY_DELAY_MS);
  private readonly changed = new Condition();
  private readonly rebalances = new AbortController();
  private readonly session = new AbortController();
  private rebalanceLoop: Promise<unknown> = Promise.resolve();
  private heartbeatLoop: Promise<void> = Promise.resolve();
  private workload: Workload | null = null;
  private membership: Membership = { memberId: '', generation: -1 };
  private assignment: WorkerAssignment | null = null;
  private eager = false;
  /** Null during a rebalance. */
  private view: GroupView | null = null;
  private rebalanceWanted = true;
  private delayTimer: NodeJS.Timeout | undefined;
  /** Counts the times that the work was dropped, so that an assignment from before one is not acted on. */
  private drops = 0;
  private warnAt: number | null = null;

  constructor(private readonly options: GroupMemberOptions) {
    const { client, settings, configs, lease, url } = options;
    const sessionTimeoutMs = settings['session.timeout.ms'];
    this.group = new GroupClient(client, {
      groupId: settings['group.id'],
      protocolType: 'connect',
      sessionTimeoutMs,
      rebalanceTimeoutMs: settings['rebalance.timeout.ms'],
    });
    this.leader = new Leader(configs, url, settings['scheduled.rebalance.max.delay.ms']);
    this.heartbeats = new WorkerHeartbeats(this.group, {
      intervalMs: settings['heartbeat.interval.ms'],
      sessionTimeoutMs,
      lease,
      onRebalance: (membership) => {
        if (membership === this.membership) this.requestRebalance();
      },
      onUnknownMember: (membership) => {
        if (membership === this.membership) this.rejoinAsNewMember();
      },
      onLeaseExpired: () => this.dropWork('has not heard from its group coordinator for session.timeout.ms'),
    });
  }

  get generation(): number {
    return this.membership.generation;
  }

  get isLeading(): boolean {
    this.checkLease();
    return this.assignment?.leaderId === this.membership.memberId;
  }

  async start(workload: Workload, signal: AbortSignal): Promise<void> {
    this.workload = workload;
    this.heartbeatLoop = this.heartbeats.run(this.session.signal);
    this.rebalanceLoop = this.rebalanceForever(workload, this.rebalances.signal).catch((error: Error) => {
      if (!this.rebalances.signal.aborted) this.options.onFailure(error);
    });
    await this.settled(signal);
  }

  requestRebalance(): void {
    this.rebalanceWanted = true;
    this.changed.notify();
  }

  /** A worker that gives up work leaves or rejoins a moment later. Faster heartbeats learn of that rebalance sooner. */
  expectRebalance(): void {
    this.heartbeats.hurry();
  }

  checkLease(): void {
    this.heartbeats.checkLease();
  }

  async settled(signal: AbortSignal): Promise<GroupView> {
    for (;;) {
      if (this.view && !this.rebalanceWanted) return this.view;
      await this.changed.until(() => this.view !== null && !this.rebalanceWanted, signal);
    }
  }

  async stop(): Promise<void> {
    this.rebalances.abort();
    clearTimeout(this.delayTimer);
    await this.rebalanceLoop;
    await this.workload?.hold(NO_JOBS);
    this.session.abort();
    // A cancelled heartbeat closes its connection, so it must end before LeaveGroup uses the same one.
    await this.heartbeatLoop;
    const { memberId } = this.membership;
    if (memberId === '') return;
    const timedOut = (): Error => clusterError.GROUP_UNSETTLED('Kafka did not answer');
    const leave = (signal: AbortSignal): Promise<void> =>
      this.options.client.retrying(() => this.group.leave(memberId, signal), signal);
    await withTimeout(LEAVE_TIMEOUT_MS, timedOut, leave).catch((error) => {
      this.options.log.warn(`Could not leave the group, which will notice by itself: ${messageOf(error)}`);
    });
  }

  private async rebalanceForever(workload: Workload, signal: AbortSignal): Promise<never> {
    for (;;) {
      await this.changed.until(() => this.rebalanceWanted, signal);
      this.view = null;
      try {
        this.view = await this.rebalance(workload, signal);
        this.lastView = this.view;
        this.warnAt = null;
        this.backoff.reset();
        this.changed.notify();
        this.options.onSettled(this.view);
      } catch (error) {
        signal.throwIfAborted();
        this.rebalanceWanted = true;
        await this.recoverFrom(error, signal);
      }
    }
  }

  private async rebalance(workload: Workload, signal: AbortSignal): Promise<GroupView> {
    const { settings, log } = this.options;
    clearTimeout(this.delayTimer);
    // Work that is missing from the metadata may go to another worker, so it must have stopped by now.
    await abortable(workload.hold(this.eager ? NO_JOBS : workload.held), signal);
    const drops = this.drops;
    const { version, assignment } = await this.joinAndSync(workload.held, signal);
    if (this.options.configs.offset < assignment.configOffset) await this.readConfigs(signal);
    this.checkLease();
    if (assignment.configMismatch || this.options.configs.offset < assignment.configOffset || drops !== this.drops) {
      throw clusterError.GROUP_UNSETTLED('The assignment is out of date');
    }

    this.assignment = assignment;
    this.eager = version === 0;
    const revoked = new Set(assignment.revoked);
    const kept = this.eager ? [] : [...workload.held].filter((job) => !revoked.has(job));
    void workload.hold(new Set([...kept, ...assignment.assigned]));
    if (revoked.size > 0) this.rebalanceWanted = true;
    if (assignment.delayMs > 0) this.delayTimer = setTimeout(() => this.requestRebalance(), assignment.delayMs);

    const isLeader = assignment.leaderId === this.membership.memberId;
    if (!isLeader && assignment.leaderUrl === this.options.url) {
      log.error(
        `This worker and its leader both give their address as ${assignment.leaderUrl}, so it cannot reach the leader. ` +
          'Set listeners or rest.advertised.host.name on each worker.',
      );
    }
    const waiting = assignment.delayMs > 0 ? `. Some work waits ${assignment.delayMs} ms to be assigned` : '';
    log.info(
      `Generation ${this.generation} of the group ${settings['group.id']}: ` +
        `${isLeader ? 'leading' : `following ${assignment.leaderUrl}`}, with ${workload.held.size} job(s)${waiting}`,
    );
    const view: GroupView = {
      isLeader,
      leaderUrl: assignment.leaderUrl,
      signed: version >= 2,
      peerUrls: isLeader ? this.leader.followerUrls : [assignment.leaderUrl],
      ownerUrl: (job) => this.leader.ownerUrl(job),
    };
    if (isLeader) await this.options.onLeaderElected(view, signal);
    return view;
  }

  private async joinAndSync(
    held: ReadonlySet<JobId>,
    signal: AbortSignal,
  ): Promise<{ version: number; assignment: WorkerAssignment }> {
    const { settings, configs, url } = this.options;
    const newest = ['eager', 'compatible', 'sessioned'].indexOf(settings['connect.protocol']);
    const allocation = this.assignment && { ...this.assignment, assigned: [...held], revoked: [], delayMs: 0 };
    const offers = PROTOCOL_NAMES.slice(0, newest + 1).map((name, version) => ({
      name,
      metadata: encodeMetadata(version, { url, configOffset: configs.offset, allocation }),
    }));
    const offsetAtJoin = configs.offset;
    const joined = await this.group.join(this.membership.memberId, offers.reverse(), signal);
    const { memberId, generation } = joined;
    const isLeader = joined.leaderId === memberId;
    if (!isLeader) this.leader.forget();
    this.membership = { memberId, generation };
    this.heartbeats.follow(this.membership);
    this.heartbeats.renewLease(performance.now());
    // This rebalance covers every request for one so far, unless configs changed that another leader may not have read.
    this.rebalanceWanted = !isLeader && configs.offset !== offsetAtJoin;

    const version = PROTOCOL_NAMES.indexOf(joined.protocol);
    const assignments = isLeader ? await this.leader.assign(joined, version, signal) : [];
    return { version, assignment: decodeAssignment(await this.group.sync(memberId, generation, assignments, signal)) };
  }

  private readConfigs(parent: AbortSignal): Promise<void> {
    const timedOut = (): Error => clusterError.GROUP_UNSETTLED('The config topic could not be read to its end');
    return withTimeout(CONFIG_READ_TIMEOUT_MS, timedOut, (signal) => this.options.configs.refresh(signal), parent);
  }

  private async recoverFrom(error: unknown, signal: AbortSignal): Promise<void> {
    const code = errorCodeOf(error);
    const remedy = code === null ? undefined : REFUSALS.get(code);
    // A worker that has been in the group waits instead: the refusal may come of an ACL or a broker that is being changed.
    if (remedy && this.generation < 0) {
      throw clusterError.GROUP_REFUSED(
        `Cannot join the group ${this.options.settings['group.id']}: ${messageOf(error)}. ${remedy}.`,
      );
    }
    const now = performance.now();
    this.warnAt ??= now + QUIET_OUTAGE_MS;
    if (now < this.warnAt) this.options.log.debug(`Joining the group again: ${messageOf(error)}`);
    else {
      this.options.log.warn(`Cannot settle in the group, and keeps trying: ${messageOf(error)}`);
      this.warnAt = now + WARNING_INTERVAL_MS;
    }
    if (code === ErrorCode.UNKNOWN_MEMBER_ID) this.rejoinAsNewMember();
    else if (code !== ErrorCode.REBALANCE_IN_PROGRESS) await this.backoff.wait(signal);
  }

  private rejoinAsNewMember(): void {
    this.membership = { memberId: '', generation: this.generation };
    this.heartbeats.follow(null);
    this.heartbeats.revokeLease();
    this.dropWork('is no longer a member of its group');
  }

  private dropWork(reason: string): void {
    this.drops++;
    this.assignment = null;
    this.leader.forget();
    if (this.workload?.held.size) {
      this.options.log.warn(`The worker ${reason}. It stops its tasks, since another worker may now run them.`);
    }
    void this.workload?.hold(NO_JOBS, 'abandon');
    this.options.onDropped();
    this.requestRebalance();
  }
}
