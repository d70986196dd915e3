import { join } from 'node:path';
import type { Child } from '../stack/child.js';
import { spawnJava } from '../stack/java.js';
import { PROJECT_ROOT } from '../stack/paths.js';
import type { History } from './history.js';

export const PARTITIONS = 2;

/** Follows the topics with Kafka's own Java consumer, so that the verdict owes nothing to Penstock's client. */
export function startReader(bootstrap: string, histories: ReadonlyMap<string, History>): Promise<Child> {
  let unfinished = '';
  function onOutput(text: string): void {
    const lines = (unfinished + text).split('\n');
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      const [, topic = '', row, key] = /^record (\S+) \{"n":(\d+),"k":(\d+)\}$/.exec(line) ?? [];
      histories.get(topic)?.add(Number(row), Number(key));
    }
  }
  const source = join(PROJECT_ROOT, 'scripts/faults/Reader.java');
  return spawnJava(source, [bootstrap, `${PARTITIONS}`, ...histories.keys()], {
    onOutput,
    env: { PENSTOCK_JVM_LOG: 'OFF' },
  });
}
