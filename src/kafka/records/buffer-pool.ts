const SMALLEST_BYTES = 4096;
const KEPT_BYTES = 10 * 1024 * 1024;

/** By capacity, the one that was least recently asked for first. */
const free = new Map<number, Buffer[]>();
let keptBytes = 0;

/**
 * A buffer of at least this size. Batches reuse theirs, because the collector frees memory outside the heap late,
 * and a busy task would hold hundreds of megabytes of it.
 */
export function takeBuffer(size: number): Buffer {
  const capacity = 2 ** Math.ceil(Math.log2(Math.max(size, SMALLEST_BYTES)));
  const sameSize = free.get(capacity) ?? [];
  free.delete(capacity);
  free.set(capacity, sameSize);
  const reused = sameSize.pop();
  if (reused) keptBytes -= capacity;
  return reused ?? Buffer.allocUnsafeSlow(capacity);
}

/** Nothing may read the buffer afterwards, not even a socket that has yet to send it. */
export function returnBuffer(buffer: Buffer): void {
  if (buffer.length > KEPT_BYTES) return;
  keptBytes += buffer.length;
  free.get(buffer.length)?.push(buffer);
  // Sizes that have gone out of use must not keep out those that are in use.
  for (const [capacity, buffers] of free) {
    while (keptBytes > KEPT_BYTES && buffers.pop()) keptBytes -= capacity;
  }
}
