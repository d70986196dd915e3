import { type ConnectRecord, messageOf, PlainStruct } from 'penstock/api';
import { isRetriable } from '#src/support/error-codes.js';
import { SqlState, sqlState } from '../../postgres-client/failures.js';
import { topicName } from '../config/filters.js';
import type { Scope } from '../config/scope.js';
import { plainRecord } from '../events/batch.js';
import type { Queryable } from '../server/connection.js';
import { INT64, namedStruct, STRING } from '../types/codec.js';

const KEY = namedStruct('io.debezium.connector.common.ServerNameKey', { serverName: STRING });
const VALUE = namedStruct('io.debezium.connector.common.Heartbeat', { ts_ms: INT64 });

/** Builds Debezium's heartbeat records. The first heartbeat is due at once. */
export class HeartbeatRecords {
  private lastAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly scope: Scope,
    private readonly db: Queryable,
  ) {}

  get isDue(): boolean {
    const intervalMs = this.scope.settings['heartbeat.interval.ms'];
    return intervalMs > 0 && performance.now() - this.lastAt >= intervalMs;
  }

  async beat(): Promise<ConnectRecord> {
    await this.runAction();
    this.lastAt = performance.now();
    const { settings } = this.scope;
    const prefix = settings['topic.prefix'];
    const topic = settings['topic.heartbeat.name'] || topicName(settings, settings['topic.heartbeat.prefix'], prefix);
    return plainRecord(topic, new PlainStruct(KEY, [prefix]), new PlainStruct(VALUE, [BigInt(Date.now())]), 0);
  }

  private async runAction(): Promise<void> {
    const { settings, log, signal } = this.scope;
    const action = settings['heartbeat.action.query'];
    if (!action) return;
    try {
      await this.db.query('run heartbeat.action.query', action);
    } catch (error) {
      if (signal.aborted || isRetriable(error) || sqlState(error) === SqlState.undefinedTable) throw error;
      log.warn(messageOf(error));
    }
  }
}
