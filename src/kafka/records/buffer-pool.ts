const MIN_CAPACITY = 4096;
const MAX_KEPT_BYTES = 10 * 1024 * 1024;

/** The free buffers by capacity. The capacity that was least recently asked for comes first. */
const free = new Map<number, Buffer[]>();
let keptBytes = 0;

/**
 * A buffer of at least this size. Batches reuse theirs, because the collector frees memory outside the heap late,
 * and a busy task would hold hundreds of megabytes of it.
 */
export function takeBuffer(size: number): Buffer {
  const capacity = 2 ** Math.ceil(Math.log2(Math.max(size, MIN_CAPACITY)));
  const sameSize = free.get(capacity) ?? [];
  free.delete(capacity);
  free.set(capacity, sameSize);
  const reused = sameSize.pop();
  if (reused) keptBytes -= capacity;
  return reused ?? Buffer.allocUnsafeSlow(capacity);
}

/** Nothing may read the buffer afterwards, not even a socket that has yet to send it. */
export function returnBuffer(buffer: Buffer): void {
  if (buffer.length > MAX_KEPT_BYTES) return;
  keptBytes += buffer.length;
  free.get(buffer.length)?.push(buffer);
  // The least recently used sizes are dropped first, to leave room for those in use.
  for (const [capacity, buffers] of free) {
    while (keptBytes > MAX_KEPT_BYTES && buffers.pop()) keptBytes -= capacity;
  }
}
