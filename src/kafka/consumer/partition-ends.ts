import { messageOf, sleep } from '../../api/index.js';
import type { KafkaClient } from '../client/client.js';
import { checkIntervalMs } from '../client/settings.js';
import type { FetchedPartition } from '../fetch/fetch-request.js';
import { collectOffsets } from '../fetch/partition-offsets.js';
import { partitionName, type TopicPartition } from '../protocol/addresses.js';

const CHECK_INTERVAL_MS = 5000;

/** Where a member's partitions end, counting the records of open transactions. */
export class PartitionEnds {
  /** By partition name. */
  readonly offsets = new Map<string, bigint>();
  private readonly fetched = new Set<string>();

  constructor(
    private readonly client: KafkaClient,
    private readonly partitions: readonly TopicPartition[],
  ) {}

  update(reply: readonly FetchedPartition[]): void {
    for (const one of reply) {
      this.fetched.add(partitionName(one));
      this.offsets.set(partitionName(one), one.highWatermark);
    }
  }

  /**
   * Asks for the end offsets while no fetch brings them, since a paused or stalled consumer's lag matters most. Never
   * rejects.
   */
  async follow(signal: AbortSignal): Promise<void> {
    const { client } = this;
    while (!signal.aborted) {
      try {
        this.fetched.clear();
        await sleep(checkIntervalMs(client.settings, CHECK_INTERVAL_MS), signal);
        const idle = this.partitions.filter((one) => !this.fetched.has(partitionName(one)));
        await collectOffsets(
          client,
          idle,
          { end: 'latest', isolation: 'read_uncommitted', offsets: this.offsets },
          signal,
        );
      } catch (error) {
        if (!signal.aborted) client.log.debug(`Could not measure the lag: ${messageOf(error)}`);
      }
    }
  }
}
