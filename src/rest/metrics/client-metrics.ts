import { type Traffic, threadTraffic } from '../../kafka/index.js';
import type { ScrapedTask } from './collect.js';
import type { MetricRegistry } from './registry.js';

const JMX_GROUPS = { producer: 'producer', consumer: 'consumer', admin: 'admin_client' } as const;
/** Kafka's own rates also cover the last 30 to 60 s. */
const RATE_WINDOW_MS = 30_000;

/** The tasks' Kafka clients, under the names of Strimzi's JMX exporter rules and of its Metrics Reporter. */
export function addClientMetrics(out: MetricRegistry, tasks: readonly ScrapedTask[]): void {
  // Tasks of one thread that were given the same client.id each report the sum.
  const clients = new Map(tasks.flatMap(({ report }) => report?.clients ?? []).map((one) => [one.clientId, one]));
  for (const { role, clientId, connections, bytesIn, bytesOut } of clients.values()) {
    const group = JMX_GROUPS[role];
    const [exporter, reporter] = [`kafka_${group}`, `kafka_${group}_${group}_metrics`];
    const [forExporter, forReporter] = [out.with({ clientId }), out.with({ client_id: clientId })];
    forExporter.gauge(`${exporter}_connection_count`, 'Open connections to brokers.', connections);
    forReporter.gauge(`${reporter}_connection_count`, 'Open connections to brokers.', connections);
    for (const [direction, bytes] of Object.entries({ incoming: bytesIn, outgoing: bytesOut })) {
      const help = `The client's ${direction} bytes.`;
      forExporter.counter(`${exporter}_${direction}_byte_total`, help, bytes);
      forReporter.gauge(`${reporter}_${direction}_byte`, help, bytes);
      if (role === 'producer') {
        forReporter.gauge(`kafka_producer_producer_node_metrics_${direction}_byte`, help, bytes);
      }
    }
  }
}

interface TrafficSample {
  readonly at: number;
  readonly traffic: ReadonlyMap<string, Traffic>;
}

let older: TrafficSample = { at: 0, traffic: new Map() };
let newer = older;

/**
 * The worker's own connections, under the names of Debezium's example. Rates come from earlier scrapes, so no timer
 * runs.
 */
export function addWorkerTraffic(out: MetricRegistry): void {
  const now: TrafficSample = { at: performance.now(), traffic: threadTraffic() };
  if (now.at - newer.at >= RATE_WINDOW_MS) [older, newer] = [newer, now];
  for (const [client, traffic] of now.traffic) {
    const rate = (bytes: 'bytesIn' | 'bytesOut'): number =>
      (1000 * (traffic[bytes] - (older.traffic.get(client)?.[bytes] ?? 0))) / (now.at - older.at);
    const gauge = (name: string, help: string, value: number): void =>
      out.with({ client }).gauge(`kafka_connect_metrics_${name}`, help, value);
    gauge('connection_count', "The worker's own connections to brokers.", traffic.connections);
    gauge('incoming_byte_rate', 'Bytes a second that they receive.', rate('bytesIn'));
    gauge('outgoing_byte_rate', 'Bytes a second that they send.', rate('bytesOut'));
  }
}
