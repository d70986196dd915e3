import { join } from 'node:path';
import type pg from 'pg';
import { withTimeout } from '../../src/support/waiting.js';
import { createConnector, postgresSource, throwIfFailed } from '../stack/connectors.js';
import type { Postgres } from '../stack/index.js';
import { type ChangeEvent, Events } from './events.js';
import { CHANGE_TO_TRY, createOrders, LIVE_CHANGE, ORDER_COLUMN, readOrders, TABLE } from './orders.js';
import { showColumns, showEvent, showHeading, showPairs, showRow, showSuccess } from './screen.js';

const CONNECTOR = 'orders';
const TOPIC_PREFIX = 'shop';
const TOPIC = `${TOPIC_PREFIX}.${TABLE}`;
const EVENT_TIMEOUT_MS = 60_000;

export interface Stack {
  readonly workerUrl: string;
  readonly bootstrap: string;
  readonly postgres: Postgres;
  readonly database: pg.Client;
}

/** The demo's steps, in the order in which they are called. */
export class Tour {
  private readonly events: Events;

  constructor(
    private readonly stack: Stack,
    private readonly signal: AbortSignal,
  ) {
    this.events = new Events(stack.bootstrap, TOPIC);
  }

  async fillTable(): Promise<void> {
    showHeading('1. A table in Postgres, filled out of time order');
    await createOrders(this.stack.database);
    showColumns();
    for (const row of await readOrders(this.stack.database, 'id')) showRow(row);
  }

  async postConnector(): Promise<void> {
    showHeading(`2. POST ${this.stack.workerUrl}/connectors`);
    const config = {
      ...postgresSource(this.stack.postgres),
      'topic.prefix': TOPIC_PREFIX,
      'table.include.list': TABLE,
      'snapshot.scan.order.columns': ORDER_COLUMN,
    };
    console.log(JSON.stringify({ name: CONNECTOR, config }, null, 2).replace(/^/gm, '  '));
    await createConnector(this.stack.workerUrl, CONNECTOR, config);
  }

  async checkSnapshot(): Promise<void> {
    showHeading(`3. The snapshot, read back from the Kafka topic ${TOPIC}`);
    const expected = (await readOrders(this.stack.database, ORDER_COLUMN)).map((row) => row.id);
    const received: unknown[] = [];
    await this.inTime((signal) => this.events.start(signal));
    showColumns();
    while (received.length < expected.length) received.push((await this.showNextEvent()).after?.id);
    if (received.join() !== expected.join()) {
      throw new Error(`The snapshot is not sorted by ${ORDER_COLUMN}: the ids came as ${received}, not ${expected}.`);
    }
    showSuccess(`All ${expected.length} rows came in the order of ${ORDER_COLUMN}.`);
  }

  async checkLiveChange(): Promise<void> {
    showHeading(`4. A live change: ${LIVE_CHANGE}`);
    const { rows } = await this.stack.database.query(`${LIVE_CHANGE} RETURNING id, status`);
    const { op, after } = await this.showNextEvent();
    if (op !== 'u' || after?.id !== rows[0].id || after?.status !== rows[0].status) {
      throw new Error('The event after the snapshot is not that update.');
    }
    showSuccess('The change followed the snapshot.');
  }

  async followChanges(): Promise<never> {
    const { workerUrl, bootstrap, postgres } = this.stack;
    showHeading('Everything is still running');
    showPairs({ Worker: workerUrl, Kafka: bootstrap, Postgres: postgres.url });
    showHeading('Try these in another terminal');
    console.log(`  curl ${workerUrl}/connectors/${CONNECTOR}/status`);
    console.log(`  ${join(postgres.binDirectory, 'psql')} ${postgres.url} -c "${CHANGE_TO_TRY}"`);
    showHeading('Changes appear here. Ctrl-C stops everything.');
    for (;;) showEvent(await this.events.next(this.signal));
  }

  private async showNextEvent(): Promise<ChangeEvent> {
    const event = await this.inTime((signal) => this.events.next(signal));
    showEvent(event);
    return event;
  }

  private async inTime<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const timedOut = (): Error => new Error(`Nothing reached ${TOPIC} in ${EVENT_TIMEOUT_MS / 1000} s.`);
    try {
      return await withTimeout(EVENT_TIMEOUT_MS, timedOut, work, this.signal);
    } catch (error) {
      if (!this.signal.aborted) await throwIfFailed(this.stack.workerUrl, CONNECTOR);
      throw error;
    }
  }
}
