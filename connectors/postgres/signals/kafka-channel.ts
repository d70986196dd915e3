import { type FollowedRecord, messageOf, type SourceTaskContext } from 'penstock/api';
import type { Scope } from '../config/scope.js';
import { parseSignal, type Signal } from './signal.js';

const MAX_WAITING_BYTES = 1 << 20;

const textOf = (bytes: Uint8Array | null): string => (bytes ? Buffer.from(bytes).toString() : '');

/** Signals from the records of `signal.kafka.topic` whose key is the topic prefix. */
export class KafkaChannel {
  private readonly topic: string;
  private follower: { close(): Promise<void> };
  private waiting: Signal[] = [];
  private waitingBytes = 0;

  /** `nextOffset` follows the last of this connector's signals that has arrived. */
  constructor(
    private readonly scope: Scope,
    private readonly context: SourceTaskContext,
    private nextOffset: bigint | null,
  ) {
    this.topic = scope.settings['signal.kafka.topic'] || `${scope.settings['topic.prefix']}-signal`;
    this.follower = this.follow();
  }

  get isDue(): boolean {
    return this.waiting.length > 0;
  }

  /** The signals that have arrived, and the offset from which to read once they have taken effect. */
  async take(): Promise<{ signals: Signal[]; nextOffset: bigint | null }> {
    const hasOverflowed = this.waitingBytes >= MAX_WAITING_BYTES;
    if (hasOverflowed) await this.follower.close();
    const taken = { signals: this.waiting, nextOffset: this.nextOffset };
    this.waiting = [];
    this.waitingBytes = 0;
    if (hasOverflowed) this.follower = this.follow();
    return taken;
  }

  close(): Promise<void> {
    return this.follower.close();
  }

  private follow(): { close(): Promise<void> } {
    const { settings } = this.scope;
    const servers = settings['signal.kafka.bootstrap.servers'] ?? '';
    const options = {
      topic: this.topic,
      clientConfig: { 'bootstrap.servers': servers, ...settings.signalConsumer },
      groupId: settings.signalConsumer['group.id'] ?? settings['signal.kafka.groupId'],
      fromOffset: this.nextOffset,
    };
    return this.context.followTopic(options, (record) => this.arrived(record));
  }

  private arrived({ offset, key, value }: FollowedRecord): void {
    const { settings, log } = this.scope;
    // What does not fit is read again after the next `take`.
    if (this.waitingBytes >= MAX_WAITING_BYTES || !value || textOf(key) !== settings['topic.prefix']) return;
    this.nextOffset = offset + 1n;
    try {
      this.waiting.push(parseSignal(textOf(value)));
      this.waitingBytes += value.length;
    } catch (error) {
      log.warn(`The record at offset ${offset} of ${this.topic} is not a signal: ${messageOf(error)}.`);
    }
  }
}
