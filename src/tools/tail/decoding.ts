import { type Config, type ConnectRecord, messageOf, toPlainJson } from '../../api/index.js';
import type { FetchedRecord } from '../../kafka/index.js';
import type { ConnectorCall } from '../../runtime/calls/connector-calls.js';
import { FailedRecord } from '../../runtime/pipeline/batch-steps.js';
import { RecordPipeline } from '../../runtime/pipeline/record-pipeline.js';
import { silentLogger } from '../../support/logger.js';
import { withTimeout } from '../../support/waiting.js';
import type { SampleRecord, ShownBytes } from '../sample-record.js';

/** This leaves time to start a JVM, or to ask a schema registry. */
const DECODE_TIMEOUT_MS = 5000;

const needsDecoding = (shown: ShownBytes | null): shown is ShownBytes =>
  shown?.encoding === 'base64' && !shown.truncated;

/** A dead letter may well be one that the converter cannot read. */
async function decode(
  pipeline: RecordPipeline,
  record: FetchedRecord,
  signal: AbortSignal,
): Promise<ConnectRecord | null> {
  let decoded: ConnectRecord;
  try {
    decoded = pipeline.decode(record);
  } catch (error) {
    const outcome = await pipeline.convertWhenReady(error, () => pipeline.decode(record), signal);
    if ('error' in outcome) return null;
    decoded = outcome.result;
  }
  const result = pipeline.batched ? await pipeline.batched.one(decoded, signal) : decoded;
  return result instanceof FailedRecord ? null : result;
}

function withDecoded(sample: SampleRecord, { keySchema, key, valueSchema, value }: ConnectRecord): SampleRecord {
  const add = (shown: ShownBytes | null, ...read: Parameters<typeof toPlainJson>): ShownBytes | null =>
    needsDecoding(shown) && !(read[0] instanceof Uint8Array)
      ? { ...shown, decoded: JSON.stringify(toPlainJson(...read)) }
      : shown;
  return { ...sample, key: add(sample.key, key, keySchema), value: add(sample.value, value, valueSchema) };
}

/**
 * Adds what the connector's converters read in the keys and values that are not text. `originals` has each sample's record.
 * What they cannot read, or not in time, stays as it is.
 */
export async function decodeSamples(
  { environment, secrets, context }: ConnectorCall,
  raw: Config,
  samples: readonly SampleRecord[],
  originals: WeakMap<SampleRecord, FetchedRecord>,
): Promise<SampleRecord[]> {
  const shown = [...samples];
  const isBinary = ({ key, value }: SampleRecord): boolean => needsDecoding(key) || needsDecoding(value);
  if (!samples.some(isBinary)) return shown;
  const decodeAll = async (signal: AbortSignal): Promise<void> => {
    const config = { ...(await secrets.resolve(raw)), transforms: '' };
    const pipeline = await RecordPipeline.create(environment, config, silentLogger, { isSink: true });
    try {
      for (const [index, sample] of samples.entries()) {
        signal.throwIfAborted();
        const decoded = isBinary(sample) && (await decode(pipeline, originals.get(sample) as FetchedRecord, signal));
        if (decoded) shown[index] = withDecoded(sample, decoded);
      }
    } finally {
      pipeline.close();
    }
  };
  const tooSlow = (): Error => new Error(`It took more than ${DECODE_TIMEOUT_MS} ms`);
  await withTimeout(DECODE_TIMEOUT_MS, tooSlow, decodeAll, context.signal).catch((error: unknown) =>
    context.log.debug(`Some records are shown without being decoded: ${messageOf(error)}`),
  );
  return shown;
}
