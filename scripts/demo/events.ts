import type { Logger } from '../../src/api/index.js';
import { KafkaClient, TopicReader } from '../../src/kafka/index.js';
import { Condition } from '../../src/support/waiting.js';
import { say } from '../stack/progress.js';
import type { Row } from './orders.js';

export interface ChangeEvent {
  readonly op: string;
  readonly before: Row | null;
  readonly after: Row | null;
}

const log: Logger = { debug() {}, info() {}, warn() {}, error: say };

/** A topic's change events, from its start and without tombstones. */
export class Events {
  private readonly unread: Buffer[] = [];
  private readonly changed = new Condition();
  private readonly reader: TopicReader;
  private failure: unknown;

  constructor(bootstrap: string, topic: string) {
    this.reader = new TopicReader(new KafkaClient({ 'bootstrap.servers': bootstrap }, log), {
      topic,
      isolation: 'read_committed',
      onRecords: (records) => {
        for (const { value } of records) if (value) this.unread.push(value);
        this.changed.notify();
      },
      onFailure: (error) => {
        this.failure = error;
        this.changed.notify();
      },
    });
  }

  start(signal: AbortSignal): Promise<void> {
    return this.reader.start(signal);
  }

  async next(signal: AbortSignal): Promise<ChangeEvent> {
    await this.changed.until(() => this.unread.length > 0 || this.failure !== undefined, signal);
    const value = this.unread.shift();
    if (!value) throw this.failure;
    return JSON.parse(value.toString()).payload;
  }
}
