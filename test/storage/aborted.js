import { KafkaClient, Producer, TransactionSession } from '#src/kafka/index.js';
import { appendLogRecords } from '#src/storage/fenced-writer.js';
import { kafkaBootstrap, silentLog, uniqueName } from '../support/servers.js';

const TIMEOUT_MS = 60_000;

/** Writes `[key, value]` pairs, by topic, in one transaction, and aborts it. */
export async function writeAborted(pairsByTopic) {
  const client = new KafkaClient({ 'bootstrap.servers': kafkaBootstrap() }, silentLog);
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const session = new TransactionSession(client, uniqueName('aborted'), TIMEOUT_MS);
  const producer = new Producer(client, {}, { log: silentLog, transactions: session });
  try {
    await session.init(signal);
    for (const [topic, pairs] of Object.entries(pairsByTopic)) {
      const records = pairs.map(([key, value]) => ({ key, value }));
      appendLogRecords(producer, topic, records);
    }
    await producer.flush(signal);
    await session.end(false, signal);
  } finally {
    producer.close();
    session.disconnect();
    await client.close();
  }
}
