const SMALLEST_BYTES = 4096;
const KEPT_BYTES = 16 * 1024 * 1024;

const free = new Map<number, Buffer[]>();
let keptBytes = 0;

/**
 * A buffer of at least this size. Batches reuse theirs, because the collector frees memory outside the heap late,
 * and a busy task would hold hundreds of megabytes of it.
 */
export function takeBuffer(size: number): Buffer {
  const capacity = 2 ** Math.ceil(Math.log2(Math.max(size, SMALLEST_BYTES)));
  const reused = free.get(capacity)?.pop();
  if (reused) keptBytes -= capacity;
  return reused ?? Buffer.allocUnsafeSlow(capacity);
}

/** Nothing may read the buffer afterwards, not even a socket that has yet to send it. */
export function returnBuffer(buffer: Buffer): void {
  if (keptBytes + buffer.length > KEPT_BYTES) return;
  keptBytes += buffer.length;
  const sameSize = free.get(buffer.length);
  if (sameSize) sameSize.push(buffer);
  else free.set(buffer.length, [buffer]);
}
