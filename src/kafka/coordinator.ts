import { abortable } from '../support/waiting.js';
import type { KafkaClient } from './client.js';
import { ErrorCode, KafkaError, throwIfRefused } from './errors.js';
import type { Link, Links } from './link.js';
import type { BrokerAddress } from './settings.js';

const MOVED: readonly (number | null)[] = [null, ErrorCode.NOT_COORDINATOR, ErrorCode.COORDINATOR_NOT_AVAILABLE];

/** Links to the broker that coordinates a group or a transactional id. It is looked up again when it moves. */
export class Coordinator {
  private address: BrokerAddress | null = null;
  private readonly links: Links;

  constructor(
    private readonly client: KafkaClient,
    private readonly kind: 'group' | 'transactional id',
    private readonly id: string,
  ) {
    this.links = client.newLinks();
  }

  /** One attempt. */
  async ask<T>(exchange: (link: Link) => Promise<T>, signal: AbortSignal): Promise<T> {
    try {
      this.address ??= await this.find(signal);
      return await abortable(exchange(this.links.to(this.address)), signal);
    } catch (error) {
      // A request that was given up would hold back the next one on its connection.
      if (!(error instanceof KafkaError) || MOVED.includes(error.errorCode)) this.disconnect();
      throw error;
    }
  }

  disconnect(): void {
    this.address = null;
    this.links.disconnect();
  }

  private async find(signal: AbortSignal): Promise<BrokerAddress> {
    const request = { groupId: this.id, coordinatorType: this.kind === 'group' ? 0 : 1 } as const;
    const { errorCode, coordinator } = await this.client.callAny('GroupCoordinator', request, signal);
    throwIfRefused(errorCode, `name the coordinator of the ${this.kind} ${this.id}`);
    return coordinator;
  }
}
