import { randomUUID } from 'node:crypto';
import { type ConnectRecord, PlainStruct, schemas } from 'penstock/api';
import { javaHashMapOrder } from '#src/java/index.js';
import type { Scope } from '../config/scope.js';
import { INT64, namedStruct, STRING } from '../types/codec.js';
import { plainRecord } from './batch.js';

const KEY = namedStruct('io.debezium.connector.common.NotificationKey', { id: STRING });
const VALUE = namedStruct('io.debezium.connector.common.Notification', {
  id: STRING,
  type: STRING,
  aggregate_type: STRING,
  additional_data: schemas.map(STRING, STRING, { optional: true }),
  timestamp: INT64,
});

export type NotificationData = Readonly<Record<string, string>>;

/** Announces the steps of one kind of snapshot on the channels in `notification.enabled.channels`. */
export class Notifier {
  readonly isEnabled: boolean;

  constructor(
    private readonly scope: Scope,
    private readonly subject: 'Initial Snapshot' | 'Incremental Snapshot',
  ) {
    this.isEnabled = scope.settings['notification.enabled.channels'].length > 0;
  }

  /** `signalId` is that of the signal which asked for the snapshot. */
  notify(records: ConnectRecord[], type: string, details: NotificationData = {}, signalId = ''): void {
    const { settings, log } = this.scope;
    const channels = settings['notification.enabled.channels'];
    const id = signalId || randomUUID();
    if (channels.includes('log')) log.info(`${this.subject} ${type} ${JSON.stringify({ id, ...details })}`);
    if (!channels.includes('sink')) return;
    const all: NotificationData = { ...details, connector_name: settings['topic.prefix'] };
    // Debezium copies the details into a map that is just big enough for them.
    const order = javaHashMapOrder(Object.keys(all), Math.floor(Object.keys(details).length / 0.75) + 1);
    const data = new Map(order.map((name) => [name, all[name] ?? '']));
    const value = new PlainStruct(VALUE, [id, type, this.subject, data, BigInt(Date.now())]);
    records.push(plainRecord(settings['notification.sink.topic.name'] ?? '', new PlainStruct(KEY, [id]), value));
  }
}
