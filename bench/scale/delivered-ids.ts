import { BareConsumer } from './bare-consumer.js';
import type { Rig } from './rig.js';

/** A key as JSON without a schema. No value has this text, since `id` is never its only member. */
const KEY = /\{"id":(\d+)\}/g;

/** Finds which of the ids from 1 to `rows` an uncompressed topic holds, where a count would hide a loss behind a repeat. */
export class DeliveredIds {
  repeats = 0;
  private distinct = 0;
  private readonly seen: Uint8Array;
  private readonly consumer: BareConsumer;

  constructor(rig: Rig, topic: string, rows: number) {
    this.seen = new Uint8Array(rows);
    this.consumer = new BareConsumer(rig.bootstrap, topic);
  }

  /** Reads until a fetch is empty or all are found, and returns how many are. */
  async readMore(): Promise<number> {
    while (this.distinct < this.seen.length) {
      const batches = await this.consumer.fetch();
      if (batches.length === 0) break;
      for (const batch of batches) for (const [, id] of batch.toString('latin1').matchAll(KEY)) this.add(Number(id));
    }
    return this.distinct;
  }

  close(): void {
    this.consumer.close();
  }

  private add(id: number): void {
    if (this.seen[id - 1] === 0) this.distinct++;
    else this.repeats++;
    this.seen[id - 1] = 1;
  }
}
