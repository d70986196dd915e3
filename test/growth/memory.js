import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

function liveBytes() {
  // Buffers that one collection finds dead are not all freed until the next begins.
  collect();
  collect();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

/** What `build` returns, and the memory that this keeps alive. */
export async function retained(build) {
  const before = liveBytes();
  const value = await build();
  return { bytes: liveBytes() - before, value };
}
