import { ErrorCode, throwIfRefused } from '../protocol/errors.js';
import type { KafkaClient } from './client.js';
import { Coordinator } from './coordinator.js';

interface GroupOptions {
  readonly groupId: string;
  /** Makes the member static: the group keeps its place while it restarts. */
  readonly groupInstanceId?: string | null;
  readonly protocolType: string;
  readonly sessionTimeoutMs: number;
  readonly rebalanceTimeoutMs: number;
}

export interface Membership {
  readonly memberId: string;
  readonly generation: number;
}

export interface JoinResult extends Membership {
  readonly leaderId: string;
  readonly protocol: string;
  /** Empty except for the leader. */
  readonly members: readonly { readonly memberId: string; readonly metadata: Buffer }[];
}

/** Kafka's classic group protocol. Each method makes one attempt, and throws a `KafkaError` with the code. */
export class GroupClient {
  /** A join or a sync blocks its connection until the whole group has caught up, so heartbeats take another. */
  private readonly blocking: Coordinator;
  private readonly nonBlocking: Coordinator;

  constructor(
    client: KafkaClient,
    private readonly options: GroupOptions,
  ) {
    this.blocking = new Coordinator(client, 'group', options.groupId);
    this.nonBlocking = new Coordinator(client, 'group', options.groupId);
  }

  /** `onMemberId` hears of a new member's id before the join ends, so that one who gives up meanwhile can leave. */
  join(
    knownMemberId: string,
    groupProtocols: readonly { name: string; metadata: Buffer }[],
    signal: AbortSignal,
    onMemberId?: (memberId: string) => void,
  ): Promise<JoinResult> {
    const { groupId, groupInstanceId = null, protocolType, sessionTimeoutMs, rebalanceTimeoutMs } = this.options;
    const request = {
      groupId,
      groupInstanceId,
      protocolType,
      groupProtocols,
      sessionTimeout: sessionTimeoutMs,
      rebalanceTimeout: rebalanceTimeoutMs,
    };
    return this.blocking.askAndWait(async (connection) => {
      const join = (memberId: string) => connection.call('JoinGroup', { ...request, memberId }, rebalanceTimeoutMs);
      let reply = await join(knownMemberId);
      if (reply.errorCode === ErrorCode.MEMBER_ID_REQUIRED) {
        onMemberId?.(reply.memberId);
        reply = await join(reply.memberId);
      }
      throwIfRefused(reply.errorCode, `admit a member to the group ${groupId}`);
      return {
        memberId: reply.memberId,
        generation: reply.generationId,
        leaderId: reply.leaderId,
        protocol: reply.groupProtocol,
        members: reply.members.map(({ memberId, memberMetadata }) => ({ memberId, metadata: memberMetadata })),
      };
    }, signal);
  }

  sync(
    memberId: string,
    generationId: number,
    assignments: readonly { memberId: string; assignment: Buffer }[],
    signal: AbortSignal,
  ): Promise<Buffer> {
    const { groupId, groupInstanceId = null, rebalanceTimeoutMs } = this.options;
    const groupAssignment = assignments.map((one) => ({ memberId: one.memberId, memberAssignment: one.assignment }));
    return this.blocking.askAndWait(async (connection) => {
      const request = { groupId, groupInstanceId, memberId, generationId, groupAssignment };
      const { errorCode, memberAssignment } = await connection.call('SyncGroup', request, rebalanceTimeoutMs);
      throwIfRefused(errorCode, `give out the assignment of the group ${groupId}`);
      return memberAssignment;
    }, signal);
  }

  heartbeat(memberId: string, groupGenerationId: number, signal: AbortSignal): Promise<void> {
    const { groupId, groupInstanceId = null } = this.options;
    return this.nonBlocking.ask(async (connection) => {
      const { errorCode } = await connection.call('Heartbeat', {
        groupId,
        groupInstanceId,
        memberId,
        groupGenerationId,
      });
      throwIfRefused(errorCode, `take a heartbeat for the group ${groupId}`);
    }, signal);
  }

  leave(memberId: string, signal: AbortSignal): Promise<void> {
    const { groupId } = this.options;
    return this.nonBlocking.ask(async (connection) => {
      const { errorCode } = await connection.call('LeaveGroup', { groupId, memberId });
      throwIfRefused(errorCode, `let a member leave the group ${groupId}`);
    }, signal);
  }
}
