import type { SourceOffset } from '../api/index.js';
import type { ConnectorHost } from '../runtime/threads/connector-host.js';
import { RemoteError } from '../runtime/threads/outcome.js';
import type { ConfigStore } from '../storage/config-store.js';
import type { OffsetStore, StoredOffset } from '../storage/offset-store.js';
import { RequestError } from './errors.js';
import { type Leadership, requireConnector } from './leadership.js';

/** Reads and changes a connector's offsets on a user's request. */
export class OffsetAdmin {
  constructor(
    private readonly configs: ConfigStore,
    private readonly offsets: OffsetStore,
    private readonly host: ConnectorHost,
    private readonly leadership: Leadership,
  ) {}

  async read(name: string, signal: AbortSignal): Promise<StoredOffset[]> {
    await this.configs.refresh(signal);
    requireConnector(this.configs, name);
    return this.offsets.readAll(name, signal);
  }

  alter(name: string, offsets: readonly StoredOffset[], signal: AbortSignal): Promise<void> {
    return this.modify(name, async () => offsets, signal);
  }

  reset(name: string, signal: AbortSignal): Promise<void> {
    const tombstones = async (): Promise<StoredOffset[]> =>
      (await this.offsets.partitions(name, signal)).map((partition) => ({ partition, offset: null }));
    return this.modify(name, tombstones, signal);
  }

  /** The leader's queue waits for the rebalance that follows a stop, and so for the tasks' last offsets. */
  private modify(name: string, changes: () => Promise<readonly StoredOffset[]>, signal: AbortSignal): Promise<void> {
    return this.leadership.asLeader(async () => {
      const { config, target, tasks } = requireConnector(this.configs, name);
      if (target !== 'STOPPED' || (tasks?.configs.length ?? 0) > 0) {
        throw new RequestError(
          400,
          'Connectors must be in the STOPPED state before their offsets can be modified. This can be done for the ' +
            `specified connector by issuing a 'PUT' request to the '/connectors/${name}/stop' endpoint`,
        );
      }
      const offsets = await changes();
      const checkable = offsets.filter((offset): offset is SourceOffset => offset.partition !== null);
      await this.host.checkOffsets(config, checkable, signal).catch((error: unknown) => {
        throw error instanceof RemoteError ? new RequestError(400, error.message) : error;
      });
      await this.offsets.write(name, offsets, signal);
    }, signal);
  }
}
