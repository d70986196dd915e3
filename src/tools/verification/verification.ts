import type { Config, LiveSource } from '../../api/index.js';
import { Admin, KafkaClient } from '../../kafka/index.js';
import { type ConnectorCall, connectorOf, runnableConfig } from '../../runtime/calls/connector-calls.js';
import type { OperationServices } from '../../runtime/calls/operations.js';
import type { ConnectorKafkaClients } from '../../runtime/task/kafka-clients.js';
import { toolError } from '../error-codes.js';
import { ProgressMeter } from '../progress-meter.js';
import { isIgnored, type VerificationContext } from '../verify/context.js';
import { reportOf } from '../verify/findings.js';
import type { VerifyFindings, VerifyReport, VerifyRequest } from '../verify/report.js';
import { RoundTrip } from '../verify/round-trip.js';
import { RunningSource } from '../verify/running-source.js';
import { verifyTopics } from '../verify/topic-verification.js';
import { verifyCopy } from '../verify-copy/copy-verification.js';

/** Allowed for the connectors' lag, on top of two intervals between their stored offsets. */
const LAG_ALLOWANCE_MS = 60_000;

/** The producer's settings say where the records are, and the consumer's who may read them there. */
function readerConfig({ producerConfig: producer, consumerConfig: consumer }: ConnectorKafkaClients): Config {
  return producer['bootstrap.servers'] === consumer['bootstrap.servers'] ? { ...producer, ...consumer } : producer;
}

async function withTopics(call: ConnectorCall, context: VerificationContext): Promise<VerifyFindings> {
  const client = new KafkaClient(readerConfig(await call.kafka()), call.context.log);
  try {
    // Unlike the reading, this does not wait for a cluster that is not there.
    await new Admin(client).clusterId(context.signal);
    return await verifyTopics(context, client);
  } finally {
    await client.close();
  }
}

function requireKnownColumns(request: VerifyRequest, { tables }: LiveSource): void {
  const isKnown = (name: string): boolean =>
    tables.some(
      (table) =>
        table.layout?.columns.some((column) => isIgnored({ ...request, ignore: [name] }, table, column.name)) ?? true,
    );
  const unknown = request.ignore.find((name) => !isKnown(name));
  if (unknown !== undefined) throw toolError.NOTHING_TO_VERIFY(`No table has a column ${unknown} to ignore.`);
}

/** `sink` is the config of the connector that `request.copy` names. */
export async function verify(
  call: ConnectorCall & OperationServices,
  raw: Config,
  sink: Config | null,
  request: VerifyRequest,
): Promise<VerifyReport> {
  const { environment, secrets, context: own } = call;
  const { log } = own;
  const failed = new AbortController();
  const signal = AbortSignal.any([own.signal, failed.signal]);
  const meter = new ProgressMeter((progress) => call.onProgress(progress));
  const config = await runnableConfig(environment, secrets, raw);
  const sinkConfig = sink && (await runnableConfig(environment, secrets, sink));
  const plugin = connectorOf(environment, config);
  const connector = plugin.kind === 'source' ? await plugin.load() : null;
  if (!connector?.openLiveSource)
    throw toolError.VERIFY_UNSUPPORTED(`${plugin.className} cannot list its rows for a comparison.`);
  const trip = await RoundTrip.create(environment, config, log, signal);
  let live: LiveSource | undefined;
  try {
    live = await connector.openLiveSource(config, { ...own, signal });
    requireKnownColumns(request, live);
    const usualWaitMs = 2 * environment.settings['offset.flush.interval.ms'] + LAG_ALLOWANCE_MS;
    const waitMs = request.waitSeconds === null ? usualWaitMs : 1000 * request.waitSeconds;
    const context = {
      request,
      source: new RunningSource(own.connectorName, live, call, waitMs, signal),
      trip,
      meter,
      signal,
      abort: (reason: unknown) => failed.abort(reason),
    };
    const found = sinkConfig
      ? await verifyCopy(context, environment, sinkConfig, own)
      : await withTopics(call, context);
    const topics = found.topics.map((each) => ({
      ...each,
      notCompared: each.notCompared && secrets.redact(each.notCompared),
      notes: each.notes.map((note) => secrets.redact(note)),
    }));
    return reportOf({ ...found, topics }, sink !== null);
  } finally {
    trip.pipeline.close();
    await live?.close?.();
  }
}
