import { EventEmitter } from 'node:events';
import type { Config, Logger } from '../api/index.js';
import { parseObject } from '../support/json.js';
import {
  type ConfigRecord,
  formatConfigRecord,
  parseConfigRecord,
  type RestartRequest,
  type SessionKey,
} from './config-records.js';
import { ConfigState, type ConnectorState, type FencingState } from './config-state.js';
import type { FencedWriter } from './fenced-writer.js';
import type { LogRecord, RecordLog } from './record-log.js';

interface ConfigEvents {
  /** `workChanged`: the connector came or went, or has a new set of tasks, so the group must rebalance. */
  connector: [name: string, workChanged: boolean];
  restart: [request: RestartRequest];
  logger: [namespace: string, level: string];
}

/** Connector and task configs. Events begin after the start-up replay, so old requests are never acted on. */
export class ConfigStore extends EventEmitter<ConfigEvents> {
  /**
   * The position that group members compare: one past the last data record, which is not the end of a log that ends
   * in a transaction marker.
   */
  offset = -1n;
  private readonly state = new ConfigState();
  private replayed = false;

  constructor(
    private readonly records: RecordLog,
    private readonly log: Logger,
    /** Takes the writes that only a leader may make, in a cluster that is prepared for exactly-once. */
    readonly leaderWriter: FencedWriter | null = null,
  ) {
    super();
  }

  get connectors(): ReadonlyMap<string, ConnectorState> {
    return this.state.connectors;
  }

  get sessionKey(): SessionKey | null {
    return this.state.sessionKey;
  }

  fencingOf(connector: string): FencingState {
    return this.state.fencingOf(connector);
  }

  async start(signal: AbortSignal): Promise<void> {
    await this.records.start((record, offset) => this.apply(record, offset), signal);
    await this.refresh(signal);
    this.replayed = true;
  }

  refresh(signal: AbortSignal): Promise<void> {
    return this.records.readToEnd(signal);
  }

  /** Resolves once the records have been read back. */
  async write(records: readonly ConfigRecord[], signal: AbortSignal): Promise<void> {
    await this.append(records, signal);
    await this.refresh(signal);
  }

  async writeTasks(connector: string, configs: readonly Config[], signal: AbortSignal): Promise<void> {
    const tasks = configs.map((config, task): ConfigRecord => ({ kind: 'task', id: { connector, task }, config }));
    // The commit must not be written if a task record is refused.
    await this.append(tasks, signal);
    await this.write([{ kind: 'commit', connector, tasks: configs.length }], signal);
  }

  stop(): Promise<void> {
    this.leaderWriter?.release();
    return this.records.stop();
  }

  private async append(records: readonly ConfigRecord[], signal: AbortSignal): Promise<void> {
    const needsNoLeader = records.every(({ kind }) => kind === 'target-state' || kind === 'logger');
    await ((!needsNoLeader && this.leaderWriter) || this.records).write(records.map(formatConfigRecord), signal);
  }

  private apply(stored: LogRecord, offset: bigint): void {
    const record = parseConfigRecord(stored);
    if (!record && stored.value !== null && !parseObject(stored.value)) {
      this.log.warn(`Ignoring the config record at offset ${offset}, which is not a JSON object`);
      return;
    }
    this.offset = offset + 1n;
    if (!record) {
      const what = `the config record at offset ${offset}, whose key or shape is not Connect's`;
      if (stored.value !== null) this.log.warn(`Ignoring ${what}: ${stored.key.slice(0, 200)}`);
      return;
    }
    const countBefore = this.connectors.size;
    this.state.apply(record);
    if (this.replayed) this.announce(record, this.connectors.size !== countBefore);
  }

  private announce(record: ConfigRecord, addedOrDeleted: boolean): void {
    if (record.kind === 'restart') this.emit('restart', record);
    else if (record.kind === 'logger') this.emit('logger', record.namespace, record.level);
    else if ('connector' in record)
      this.emit('connector', record.connector, addedOrDeleted || record.kind === 'commit');
  }
}
