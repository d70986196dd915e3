import { sleep } from '../../api/index.js';
import { abortable } from '../../support/waiting.js';
import { type BrokerAddress, formatAddress } from '../protocol/addresses.js';
import { ErrorCode, KafkaError, throwIfRefused } from '../protocol/errors.js';
import type { BrokerConnection, ConnectionPool } from './broker-connection.js';
import type { KafkaClient } from './client.js';

const MOVE_CHECK_INTERVAL_MS = 2000;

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

  /**
   * For a request that a coordinator may hold for minutes, so that its timeout would not show a broker that hangs. The
   * attempt fails as soon as Kafka names another coordinator.
   */
  askAndWait<T>(exchange: (connection: BrokerConnection) => Promise<T>, signal: AbortSignal): Promise<T> {
    const ended = new AbortController();
    return this.ask((connection) => {
      this.closeOnceMoved(connection, ended.signal).catch(() => {});
      return exchange(connection);
    }, signal).finally(() => ended.abort());
  }

  disconnect(): void {
    this.address = null;
    this.connections.disconnect();
  }

  private async closeOnceMoved(connection: BrokerConnection, signal: AbortSignal): Promise<void> {
    for (;;) {
      await sleep(MOVE_CHECK_INTERVAL_MS, signal);
      const named = await this.find(signal).catch(() => connection.address);
      if (formatAddress(named) === formatAddress(connection.address)) continue;
      const message = `The coordinator of the ${this.kind} ${this.id} has moved to ${formatAddress(named)}.`;
      return connection.close(new KafkaError('KAFKA_UNREACHABLE', message));
    }
  }

  private async find(signal: AbortSignal): Promise<BrokerAddress> {
    const request = { groupId: this.id, coordinatorType: this.kind === 'group' ? 0 : 1 } as const;
    const { errorCode, coordinator } = await this.client.callAny('GroupCoordinator', request, signal);
    throwIfRefused(errorCode, `name the coordinator of the ${this.kind} ${this.id}`);
    return coordinator;
  }
}
