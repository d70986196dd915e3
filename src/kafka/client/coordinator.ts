import { abortable } from '../../support/waiting.js';
import type { BrokerAddress } from '../protocol/addresses.js';
import { ErrorCode, KafkaError, throwIfRefused } from '../protocol/errors.js';
import type { BrokerConnection, ConnectionPool } from './broker-connection.js';
import type { KafkaClient } from './client.js';

/** After these, and after no answer at all, the coordinator is looked up again. */
const MOVED: readonly (number | null)[] = [
  null,
  ErrorCode.NOT_COORDINATOR,
  ErrorCode.COORDINATOR_NOT_AVAILABLE,
  ErrorCode.REQUEST_TIMED_OUT,
  ErrorCode.TRANSACTION_COORDINATOR_FENCED,
  ErrorCode.UNKNOWN_SERVER_ERROR,
];

/** Connections to the broker that coordinates a group or a transactional id. They follow it when it moves. */
export class Coordinator {
  private address: BrokerAddress | null = null;
  private readonly connections: ConnectionPool;

  constructor(
    private readonly client: KafkaClient,
    private readonly kind: 'group' | 'transactional id',
    private readonly id: string,
  ) {
    this.connections = client.newPool();
  }

  /** Makes one attempt. The caller retries. */
  async ask<T>(exchange: (connection: BrokerConnection) => Promise<T>, signal: AbortSignal): Promise<T> {
    try {
      this.address ??= await this.find(signal);
      return await abortable(exchange(this.connections.to(this.address)), signal);
    } catch (error) {
      // A request that was given up would hold back the next one on its connection.
      if (!(error instanceof KafkaError) || MOVED.includes(error.errorCode)) this.disconnect();
      throw error;
    }
  }

  disconnect(): void {
    this.address = null;
    this.connections.disconnect();
  }

  private async find(signal: AbortSignal): Promise<BrokerAddress> {
    const request = { groupId: this.id, coordinatorType: this.kind === 'group' ? 0 : 1 } as const;
    const { errorCode, coordinator } = await this.client.callAny('GroupCoordinator', request, signal);
    throwIfRefused(errorCode, `name the coordinator of the ${this.kind} ${this.id}`);
    return coordinator;
  }
}
