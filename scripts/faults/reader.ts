import { join } from 'node:path';
import type { Child } from '../stack/child.js';
import { spawnJava } from '../stack/java.js';
import { PROJECT_ROOT } from '../stack/paths.js';

export const PARTITIONS = 2;

/** The key and the value are JSON. */
export interface ReadRecord {
  readonly partition: number;
  readonly key: string;
  readonly value: string;
}

/** Follows the topics with Kafka's own Java consumer, so that the verdict owes nothing to Penstock's client. */
export function startReader(
  bootstrap: string,
  listeners: ReadonlyMap<string, (record: ReadRecord) => void>,
): Promise<Child> {
  let unfinished = '';
  function onOutput(text: string): void {
    const lines = (unfinished + text).split('\n');
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      const [topic = '', partition, key = '', value = ''] = line.split('\t');
      listeners.get(topic)?.({ partition: Number(partition), key, value });
    }
  }
  const source = join(PROJECT_ROOT, 'scripts/faults/Reader.java');
  return spawnJava(source, [bootstrap, `${PARTITIONS}`, ...listeners.keys()], {
    onOutput,
    env: { PENSTOCK_JVM_LOG: 'OFF' },
  });
}
