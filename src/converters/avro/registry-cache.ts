import { DataError, NotReady } from '../../api/index.js';

/**
 * A rejection is kept long enough that bad records do not flood the registry, and briefly enough to notice a repair.
 */
const REJECTION_TTL_MS = 60_000;

type Entry<T> = { readonly value: T } | { readonly rejection: DataError; readonly expires: number };

/** Caches the registry's replies and rejections, so that the converter can stay synchronous. */
export class RegistryCache<T> {
  private readonly entries = new Map<string, Entry<T>>();

  constructor(private readonly capacity: number) {}

  /** Throws `NotReady` until `request` has settled. */
  get(key: string, request: (signal: AbortSignal) => Promise<T>): T {
    const entry = this.entries.get(key);
    if (entry && 'value' in entry) return entry.value;
    if (entry && Date.now() < entry.expires) throw entry.rejection;
    throw new NotReady(async (signal) => {
      try {
        this.keep(key, { value: await request(signal) });
      } catch (error) {
        if (error instanceof DataError) this.keep(key, { rejection: error, expires: Date.now() + REJECTION_TTL_MS });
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
