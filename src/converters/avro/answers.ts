import { DataError, NotReady } from '../../api/index.js';

/** Long enough that a stream of bad records does not flood the registry, short enough to notice a repair. */
const REFUSAL_LIFE_MS = 60_000;

type Entry<T> = { readonly answer: T } | { readonly refusal: DataError; readonly expires: number };

/** Gives synchronous code the answers of the registry, and its refusals. */
export class Answers<T> {
  private readonly entries = new Map<string, Entry<T>>();

  constructor(private readonly capacity: number) {}

  /** Throws `NotReady` until `ask` has been answered. */
  get(key: string, ask: (signal: AbortSignal) => Promise<T>): T {
    const entry = this.entries.get(key);
    if (entry && 'answer' in entry) return entry.answer;
    if (entry && Date.now() < entry.expires) throw entry.refusal;
    throw new NotReady(async (signal) => {
      try {
        this.keep(key, { answer: await ask(signal) });
      } catch (error) {
        if (error instanceof DataError) this.keep(key, { refusal: error, expires: Date.now() + REFUSAL_LIFE_MS });
        throw error;
      }
    });
  }

  private keep(key: string, entry: Entry<T>): void {
    this.entries.delete(key);
    if (this.entries.size >= this.capacity) this.entries.delete(this.entries.keys().next().value as string);
    this.entries.set(key, entry);
  }
}
