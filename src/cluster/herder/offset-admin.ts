import type { Config, SourceOffset } from '../../api/index.js';
import type { ConnectorHost } from '../../runtime/threads/connector-host.js';
import { isRemoteError } from '../../runtime/threads/remote-error.js';
import type { ConfigStore } from '../../storage/config-store.js';
import { partitionIdentity } from '../../storage/offset-codec.js';
import type { OffsetStore, StoredOffset } from '../../storage/offset-store.js';
import { RequestError } from '../error-codes.js';
import type { Fencing } from './fencing.js';
import { type Leadership, requireConnector } from './leadership.js';

interface OffsetAdminOptions {
  readonly configs: ConfigStore;
  readonly offsets: OffsetStore;
  readonly host: ConnectorHost;
  readonly leadership: Leadership;
  /** Null without exactly-once. */
  readonly fencing: Fencing | null;
  isSink(connector: Config): boolean;
  hasOwnTopic(connector: Config): boolean;
}

/** Of two offsets for one partition, the later in the list wins. */
function merged(offsets: readonly StoredOffset[]): StoredOffset[] {
  return [...new Map(offsets.map((offset) => [partitionIdentity(offset.partition), offset])).values()];
}

/** Reads and changes a connector's offsets on a user's request. */
export class OffsetAdmin {
  constructor(private readonly options: OffsetAdminOptions) {}

  async read(name: string, signal: AbortSignal): Promise<StoredOffset[]> {
    const { configs, offsets, isSink } = this.options;
    await configs.refresh(signal);
    const own = await this.ownOffsets(name, signal);
    if (isSink(requireConnector(configs, name).config)) return own;
    return merged([...(await offsets.readAll(name, signal)), ...own]);
  }

  alter(name: string, offsets: readonly StoredOffset[], signal: AbortSignal): Promise<void> {
    return this.modify(name, async () => offsets, signal);
  }

  reset(name: string, signal: AbortSignal): Promise<void> {
    const tombstones = async (): Promise<StoredOffset[]> => {
      const own = (await this.ownOffsets(name, signal)).map(({ partition }) => partition);
      const shared = this.options.isSink(this.stoppedConfig(name))
        ? []
        : await this.options.offsets.partitions(name, signal);
      return merged([...shared, ...own].map((partition) => ({ partition, offset: null })));
    };
    return this.modify(name, tombstones, signal);
  }

  private async ownOffsets(name: string, signal: AbortSignal): Promise<StoredOffset[]> {
    const { configs, host, isSink, hasOwnTopic } = this.options;
    const { config } = requireConnector(configs, name);
    return isSink(config) || hasOwnTopic(config) ? host.call('readOwnOffsets', [config], signal) : [];
  }

  /**
   * The leader's queue waits for the rebalance that follows a stop, so the tasks have stored their last offsets before
   * this runs.
   */
  private async modify(
    name: string,
    changes: () => Promise<readonly StoredOffset[]>,
    signal: AbortSignal,
  ): Promise<void> {
    const { offsets: shared, host, leadership, fencing, isSink, hasOwnTopic } = this.options;
    const ofSink = isSink(await leadership.asLeader(async () => this.stoppedConfig(name), signal));
    if (!ofSink) await fencing?.fence(name, signal);
    await leadership.asLeader(async () => {
      const config = this.stoppedConfig(name);
      const offsets = await changes();
      const checkable = offsets.filter((offset): offset is SourceOffset => offset.partition !== null);
      if (ofSink && checkable.length < offsets.length) {
        throw new RequestError(400, 'The partition for a sink connector offset cannot be null or missing');
      }
      await host.call('checkOffsets', [config, checkable], signal).catch((error: unknown) => {
        throw isRemoteError(error) ? new RequestError(400, error.message) : error;
      });
      // The worker's topic is written first. A removal that reached only the connector's own topic would uncover the
      // older offset in the worker's.
      if (!ofSink) await shared.write(name, offsets, signal);
      if (ofSink || hasOwnTopic(config)) await host.call('writeOwnOffsets', [config, offsets], signal);
    }, signal);
  }

  private stoppedConfig(name: string): Config {
    const { config, target, tasks } = requireConnector(this.options.configs, name);
    if (target === 'STOPPED' && (tasks?.configs.length ?? 0) === 0) return config;
    throw new RequestError(
      400,
      'Connectors must be in the STOPPED state before their offsets can be modified. This can be done for the ' +
        `specified connector by issuing a 'PUT' request to the '/connectors/${name}/stop' endpoint`,
    );
  }
}
