import { ScratchFile } from './scratch-file.js';

const BUFFER_CHARS = 64 * 1024;

/** A list that may be larger than memory. Its items must survive JSON. */
export class SpilledList<Item> {
  length = 0;
  private readonly file = new ScratchFile();
  private buffered: string[] = [];
  private bufferedChars = 0;

  add(item: Item): void {
    const json = JSON.stringify(item);
    this.length++;
    this.buffered.push(json);
    this.bufferedChars += json.length;
    if (this.bufferedChars < BUFFER_CHARS) return;
    this.file.append(Buffer.from(`[${this.buffered}]`));
    this.buffered = [];
    this.bufferedChars = 0;
  }

  *items(): Generator<Item> {
    for (const block of this.file.blocks()) yield* JSON.parse(block.toString());
    yield* JSON.parse(`[${this.buffered}]`);
  }

  close(): void {
    this.file.close();
  }
}

/** A batch is full once the sizes of its items add up to `limit`. */
export function* batchesOf<Item>(items: Iterable<Item>, limit: number, sizeOf = (_item: Item) => 1): Generator<Item[]> {
  let [batch, size]: [Item[], number] = [[], 0];
  for (const item of items) {
    batch.push(item);
    size += sizeOf(item);
    if (size < limit) continue;
    yield batch;
    [batch, size] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
