import { Admin, type KafkaClient, TopicReader } from '../kafka/index.js';
import { commonError } from '../support/error-codes.js';

/** The first member of every key, so that a later format can live in the same topic. */
const FORMAT_VERSION = 1;

export function formatStateKey(connector: string, key: string): Buffer {
  return Buffer.from(JSON.stringify([FORMAT_VERSION, connector, key]));
}

function isLaterKeyOf(connector: string, key: string): boolean {
  const [head = '', version] = /^\[(\d+),/.exec(key) ?? [];
  return Number(version) > FORMAT_VERSION && key.startsWith(JSON.stringify(connector), head.length);
}

/** One connector's entries in the state topic, which need not exist. */
export async function readState(
  client: KafkaClient,
  topic: string,
  connector: string,
  signal: AbortSignal,
): Promise<Map<string, Uint8Array>> {
  const entries = new Map<string, Uint8Array>();
  if ((await new Admin(client).partitionCount(topic, signal)) === null) return entries;
  const prefix = `${JSON.stringify([FORMAT_VERSION, connector]).slice(0, -1)},`;
  const laterKeys = new Set<string>();
  const reader = new TopicReader(client, {
    topic,
    isolation: 'read_committed',
    onRecords: (records) => {
      for (const { key, value } of records) {
        const text = key?.toString() ?? '';
        if (!text.startsWith(prefix)) {
          if (value === null) laterKeys.delete(text);
          else if (isLaterKeyOf(connector, text)) laterKeys.add(text);
          continue;
        }
        const name = JSON.parse(text.slice(prefix.length, -1)) as string;
        if (value === null) entries.delete(name);
        else entries.set(name, Buffer.from(value));
      }
    },
  });
  try {
    await reader.start(signal);
    await reader.readToEnd(signal);
    if (laterKeys.size === 0) return entries;
    throw commonError.LATER_VERSION(
      `The state of ${connector} in ${topic} is from a later version of Penstock. Upgrade this worker, or start ` +
        'afresh with a connector of another name.',
    );
  } finally {
    await reader.stop();
  }
}
