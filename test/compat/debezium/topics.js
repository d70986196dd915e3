// Reads with kafkajs's own consumer, so that Penstock's client does not vouch for itself.
import { isUtf8 } from 'node:buffer';
import kafkajs from 'kafkajs';
import { eventually, kafkaBootstrap, uniqueName } from '../../support/servers.js';

/** Equal texts mean equal bytes. */
function asText(bytes) {
  if (!bytes) return null;
  return isUtf8(bytes) ? bytes.toString() : `\ud800${bytes.toString('latin1')}`;
}

function asRecord(partition, { key, value, headers }) {
  const pairs = Object.entries(headers).flatMap(([name, values]) => [values].flat().map((one) => [name, asText(one)]));
  return { partition, key: asText(key), value: asText(value), headers: pairs };
}

async function countRecords(kafka, prefix) {
  const admin = kafka.admin();
  await admin.connect();
  try {
    const topics = (await admin.listTopics()).filter((topic) => topic.startsWith(prefix)).sort();
    const ends = await Promise.all(topics.map((topic) => admin.fetchTopicOffsets(topic)));
    return { topics, total: ends.flat().reduce((sum, { high }) => sum + Number(high), 0) };
  } finally {
    await admin.disconnect();
  }
}

/** The records of every topic whose name starts with `prefix`, by the rest of that name. */
export async function readTopics(prefix) {
  const kafka = new kafkajs.Kafka({ brokers: [kafkaBootstrap()], logLevel: kafkajs.logLevel.NOTHING });
  const { topics, total } = await countRecords(kafka, prefix);
  const records = Object.fromEntries(topics.map((topic) => [topic.slice(prefix.length), []]));
  if (total === 0) return records;
  const consumer = kafka.consumer({ groupId: uniqueName('reader'), maxWaitTimeInMs: 20 });
  await consumer.connect();
  try {
    await consumer.subscribe({ topics, fromBeginning: true });
    await consumer.run({
      autoCommit: false,
      eachMessage: ({ topic, partition, message }) =>
        records[topic.slice(prefix.length)].push(asRecord(partition, message)),
    });
    await eventually(() => {
      const count = Object.values(records).flat().length;
      if (count < total) throw new Error(`Read ${count} of the ${total} records of ${topics}`);
    });
  } finally {
    await consumer.disconnect();
  }
  for (const list of Object.values(records)) list.sort((one, other) => one.partition - other.partition);
  return records;
}
