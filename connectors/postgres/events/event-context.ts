import { randomUUID } from 'node:crypto';
import type { Header } from 'penstock/api';
import type { PostgresSettings } from '../config/settings.js';
import { STRING } from '../types/codec.js';
import { TransactionMetadata } from './transactions.js';

/** What all the events of one run of a task share. */
export class EventContext {
  readonly headers: readonly Header[];
  readonly transaction: TransactionMetadata | null;
  /** The worker's time, as of the last `readClock`. */
  micros = 0;

  constructor(
    readonly settings: PostgresSettings,
    taskId: number,
  ) {
    this.transaction = settings['provide.transaction.metadata'] ? new TransactionMetadata(settings) : null;
    const context = {
      connectorLogicalName: settings['topic.prefix'],
      taskId: String(taskId),
      connectorName: 'postgresql',
      runId: randomUUID(),
    };

    this.headers = settings['extended.headers.enabled']
      ? Object.entries(context).map(([name, value]) => ({ key: `__debezium.context.${name}`, schema: STRING, value }))
      : [];
  }

  /** Called once for each batch. */
  readClock(): void {
    this.micros = Date.now() * 1000;
  }
}
