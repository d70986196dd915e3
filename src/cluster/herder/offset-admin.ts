import { type Config, messageOf, type SourceOffset } from '../../api/index.js';
import { isExactlyOnce, ownOffsetsTopic } from '../../config/effective/storage-topics.js';
import type { OffsetMove, RewindRequest } from '../../runtime/sink/sink-offsets.js';
import { isRemoteError } from '../../runtime/threads/remote-error.js';
import { partitionIdentity } from '../../storage/offset-codec.js';
import type { StoredOffset } from '../../storage/offset-store.js';
import { SerialQueue } from '../../support/waiting.js';
import type { ClusterContext } from '../context.js';
import { RequestError } from '../error-codes.js';
import type { ConnectorAdmin } from './connector-admin.js';
import { type Leadership, requireConnector } from './leadership.js';

/** A rewind resumes its sink even when the request's own time is up. */
const RESUME_TIMEOUT_MS = 30_000;

/** Of two offsets for one partition, the later in the list wins. */
function merged(offsets: readonly StoredOffset[]): StoredOffset[] {
  return [...new Map(offsets.map((offset) => [partitionIdentity(offset.partition), offset])).values()];
}

/** Reads and changes a connector's offsets on a user's request. */
export class OffsetAdmin {
  /** A second rewind at once would take the first one's stop for the state to go back to. */
  private readonly rewinds = new SerialQueue();

  constructor(
    private readonly context: ClusterContext,
    private readonly leadership: Leadership,
    private readonly connectors: ConnectorAdmin,
  ) {}

  async read(name: string, signal: AbortSignal): Promise<StoredOffset[]> {
    const { configs, offsets } = this.context;
    await configs.refresh(signal);
    const own = await this.ownOffsets(name, signal);
    if (this.isSink(requireConnector(configs, name).config)) return own;
    return merged([...(await offsets.readAll(name, signal)), ...own]);
  }

  /** Like `reset`, resolves to whether the connector has changed what it keeps outside Kafka as well. */
  alter(name: string, offsets: readonly StoredOffset[], signal: AbortSignal): Promise<boolean> {
    return this.modify(name, async () => offsets, signal);
  }

  reset(name: string, signal: AbortSignal): Promise<boolean> {
    const tombstones = async (): Promise<StoredOffset[]> => {
      const own = (await this.ownOffsets(name, signal)).map(({ partition }) => partition);
      const shared = this.isSink(this.stoppedConfig(name)) ? [] : await this.context.offsets.partitions(name, signal);
      return merged([...shared, ...own].map((partition) => ({ partition, offset: null })));
    };
    return this.modify(name, tombstones, signal);
  }

  /** Where a rewind would put each of a sink's partitions. Changes nothing. */
  async planRewind(name: string, request: RewindRequest, signal: AbortSignal): Promise<OffsetMove[]> {
    const { configs, host } = this.context;
    await configs.refresh(signal);
    const { config } = requireConnector(configs, name);
    if (!this.isSink(config)) {
      throw new RequestError(400, `${name} is not a sink, and only a sink's offsets are places in Kafka's log.`);
    }
    return host.call('planRewind', [config, request], signal).catch((error: unknown) => {
      throw isRemoteError(error) ? new RequestError(400, error.message) : error;
    });
  }

  /** Stops a sink, moves its offsets, and puts it back in the state that it had, also if they could not be moved. */
  rewind(name: string, request: RewindRequest, signal: AbortSignal): Promise<OffsetMove[]> {
    const { connectors, context } = this;
    return this.rewinds.run(async () => {
      await this.leadership.requireLeader(signal);
      let moves = await this.planRewind(name, request, signal);
      const { target } = requireConnector(context.configs, name);
      // The tasks commit as they stop, so the plan is made again after that.
      const offsets = async (): Promise<StoredOffset[]> => {
        moves = await this.planRewind(name, request, signal);
        return moves.map(({ topic, partition, to }) => ({
          partition: { kafka_topic: topic, kafka_partition: BigInt(partition) },
          offset: { kafka_offset: BigInt(to) },
        }));
      };
      const resume = (): Promise<void> =>
        connectors.setTarget(name, target, AbortSignal.timeout(RESUME_TIMEOUT_MS)).catch((error: unknown) => {
          throw new RequestError(500, `${name} is left stopped. Check its offsets, and resume it. ${messageOf(error)}`);
        });
      try {
        if (target !== 'STOPPED') await connectors.setTarget(name, 'STOPPED', signal);
        await this.modify(name, offsets, signal);
      } finally {
        if (target !== 'STOPPED') await resume();
      }
      return moves;
    });
  }

  private async ownOffsets(name: string, signal: AbortSignal): Promise<StoredOffset[]> {
    const { configs, host } = this.context;
    const { config } = requireConnector(configs, name);
    return this.isSink(config) || this.hasOwnTopic(config) ? host.call('readOwnOffsets', [config], signal) : [];
  }

  /**
   * The leader's queue waits for the rebalance that follows a stop, so the tasks have stored their last offsets before
   * this runs.
   */
  private async modify(
    name: string,
    changes: () => Promise<readonly StoredOffset[]>,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { offsets: shared, host } = this.context;
    const ofSink = this.isSink(await this.leadership.asLeader(async () => this.stoppedConfig(name), signal));
    if (!ofSink && isExactlyOnce(this.context)) await this.leadership.fence(name, signal);
    return this.leadership.asLeader(async () => {
      const config = this.stoppedConfig(name);
      const offsets = await changes();
      const checkable = offsets.filter((offset): offset is SourceOffset => offset.partition !== null);
      if (ofSink && checkable.length < offsets.length) {
        throw new RequestError(400, 'The partition for a sink connector offset cannot be null or missing');
      }
      await host.call('checkOffsets', [config, checkable], signal).catch((error: unknown) => {
        throw isRemoteError(error) ? new RequestError(400, error.message) : error;
      });
      const isComplete = await host.call('alterOffsets', [config, checkable], signal);
      // The worker's topic is written first. A removal that reached only the connector's own topic would uncover the
      // older offset in the worker's.
      if (!ofSink) await shared.write(name, offsets, signal);
      if (ofSink || this.hasOwnTopic(config)) await host.call('writeOwnOffsets', [config, offsets], signal);
      return isComplete;
    }, signal);
  }

  private isSink(connector: Config): boolean {
    return this.context.catalog.findConnector(connector['connector.class'] ?? '')?.kind === 'sink';
  }

  private hasOwnTopic(connector: Config): boolean {
    return ownOffsetsTopic(this.context, connector) !== null;
  }

  private stoppedConfig(name: string): Config {
    const { config, target, tasks } = requireConnector(this.context.configs, name);
    if (target === 'STOPPED' && (tasks?.configs.length ?? 0) === 0) return config;
    throw new RequestError(
      400,
      'Connectors must be in the STOPPED state before their offsets can be modified. This can be done for the ' +
        `specified connector by issuing a 'PUT' request to the '/connectors/${name}/stop' endpoint`,
    );
  }
}
