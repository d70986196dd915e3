import { createRequire } from 'node:module';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import { messageOf } from '../../api/index.js';

const ADD_ONS = ['@node-rs/crc32', 'lz4-napi', 'snappy', '@toondepauw/node-zstd'] as const;
const WARNED = 'penstock.add-ons.warned';

/** One flag for each add-on. Threads inherit the same memory, so the process warns once. */
const warned = (getEnvironmentData(WARNED) ?? new Int32Array(new SharedArrayBuffer(4 * ADD_ONS.length))) as Int32Array;
setEnvironmentData(WARNED, warned);

/** Loads synchronously, so that a batch never waits for a codec. */
export const loadPackage = createRequire(import.meta.url);

/** The same work done by a native add-on, and by JavaScript or WebAssembly for platforms that it was not built for. */
export interface Implementations<Work> {
  readonly addOn: (typeof ADD_ONS)[number];
  native(): Work;
  portable(): Work;
}

function choose<Work>({ addOn, native, portable }: Implementations<Work>): Work {
  try {
    return native();
  } catch (error) {
    if (Atomics.exchange(warned, ADD_ONS.indexOf(addOn), 1) === 0) {
      const [reason] = messageOf(error).split(/\n|\. /);
      process.emitWarning(
        `The native add-on ${addOn} cannot be loaded on ${process.platform}-${process.arch} (${reason}), so a slower ` +
          'portable one does its work. If the install left optional packages out, repeat it with --include=optional.',
        'PenstockWarning',
      );
    }
    return portable();
  }
}

/**
 * Prefers the add-on. Either implementation costs memory and start-up time, so nothing is loaded until it is first
 * used.
 */
export function fastestOf<Work>(implementations: Implementations<Work>): () => Work {
  let chosen: Work | undefined;
  return () => {
    chosen ??= choose(implementations);
    return chosen;
  };
}
