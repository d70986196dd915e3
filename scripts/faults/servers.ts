import kafkajs, { type Admin } from 'kafkajs';
import { type Kafka, type Postgres, startKafka, startPostgres } from '../stack/index.js';
import { Network } from './network.js';

export const BROKERS = 3;

/** Three brokers behind a network that can fail, and Postgres. */
export interface Servers {
  readonly kafka: Kafka;
  readonly network: Network;
  readonly postgres: Postgres;
  asAdmin<T>(work: (admin: Admin) => Promise<T>): Promise<T>;
  stop(): Promise<void>;
}

/** Failures are noticed sooner than by default, which shortens a run and changes no guarantee. */
const BROKER_SETTINGS = {
  'min.insync.replicas': 2,
  'transaction.state.log.min.isr': 2,
  'broker.session.timeout.ms': 3000,
  'leader.imbalance.check.interval.seconds': 1,
  'auto.create.topics.enable': false,
  'num.io.threads': 2,
  'num.network.threads': 1,
  'replica.fetch.backoff.ms': 200,
};

export async function startServers(): Promise<Servers> {
  const network = new Network();
  const [kafka, postgres] = await Promise.all([
    startKafka({ brokers: BROKERS, settings: BROKER_SETTINGS, advertise: (port) => network.front(port) }),
    // A frozen worker keeps its slot for this long.
    startPostgres({ settings: { wal_sender_timeout: '4s' } }),
  ]);
  const client = new kafkajs.Kafka({ brokers: kafka.directBootstrap.split(','), logLevel: kafkajs.logLevel.NOTHING });
  return {
    kafka,
    network,
    postgres,
    async asAdmin(work) {
      const admin = client.admin();
      await admin.connect();
      return work(admin).finally(() => admin.disconnect());
    },
    async stop() {
      network.close();
      await Promise.all([kafka.stop(), postgres.stop()]);
    },
  };
}
