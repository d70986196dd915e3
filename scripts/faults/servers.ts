import kafkajs, { type Admin } from 'kafkajs';
import { type Kafka, type Postgres, startKafka, startPostgres } from '../stack/index.js';
import type { KafkaNode } from '../stack/kafka.js';
import { Network } from './network.js';
import { SLOW_TOPIC_MARK } from './pipelines.js';

export const BROKERS = 3;

/** Three brokers behind a network that can fail, and Postgres. */
export interface Servers {
  readonly kafka: Kafka;
  readonly network: Network;
  readonly postgres: Postgres;
  /** With `via`, that broker is asked first, and the call gives up soon. */
  asAdmin<T>(work: (admin: Admin) => Promise<T>, via?: KafkaNode): Promise<T>;
  stop(): Promise<void>;
}

/** Failures are noticed sooner than by default, which shortens a run and changes no guarantee. */
const BROKER_SETTINGS = {
  'min.insync.replicas': 2,
  'transaction.state.log.min.isr': 2,
  'broker.session.timeout.ms': 3000,
  'leader.imbalance.check.interval.seconds': 1,
  'auto.create.topics.enable': false,
  'quota.window.num': 2,
  'num.io.threads': 2,
  'num.network.threads': 1,
  'replica.fetch.backoff.ms': 200,
};

/** kafkajs goes on to ask any broker that it learns of, and one may be frozen. */
const IMPATIENT = { retry: { retries: 0 }, requestTimeout: 1000 };

export async function startServers(): Promise<Servers> {
  const network = new Network(SLOW_TOPIC_MARK);
  const [kafka, postgres] = await Promise.all([
    startKafka({ brokers: BROKERS, settings: BROKER_SETTINGS, advertise: (port) => network.front(port) }),
    // A frozen worker keeps its slot for this long.
    startPostgres({ settings: { wal_sender_timeout: '4s' } }),
  ]);
  const addresses = kafka.directBootstrap.split(',');
  return {
    kafka,
    network,
    postgres,
    async asAdmin(work, via) {
      const brokers = via ? addresses.slice(via.id - 1, via.id) : addresses;
      const options = { brokers, logLevel: kafkajs.logLevel.NOTHING, ...(via && IMPATIENT) };
      const admin = new kafkajs.Kafka(options).admin();
      await admin.connect();
      return work(admin).finally(() => admin.disconnect());
    },
    async stop() {
      network.close();
      await Promise.all([kafka.stop(), postgres.stop()]);
    },
  };
}
