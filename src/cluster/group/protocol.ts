import { WireReader, WireWriter } from '../../kafka/protocol/wire.js';
import { clusterError } from '../error-codes.js';
import { type JobId, jobId, parseJobId } from '../job-id.js';

/** Connect's protocol names, by version. Version 0 is eager, and 2 adds signed internal calls to 1. */
export const PROTOCOL_NAMES: readonly string[] = ['default', 'compatible', 'sessioned'];

export interface WorkerAssignment {
  /** The leader had not read the config topic as far as a member had. Everyone joins again. */
  readonly configMismatch: boolean;
  readonly leaderId: string;
  readonly leaderUrl: string;
  readonly configOffset: bigint;
  /** All of a member's work in version 0, and only what is new to it in later ones. */
  readonly assigned: readonly JobId[];
  readonly revoked: readonly JobId[];
  readonly delayMs: number;
}

interface MemberMetadata {
  readonly url: string;
  readonly configOffset: bigint;
  /** The member's last assignment, but listing all the work that it holds. */
  readonly allocation: WorkerAssignment | null;
}

function writeJobs(writer: WireWriter, list: readonly JobId[]): WireWriter {
  const byConnector = new Map<string, number[]>();
  for (const { connector, task } of list.map(parseJobId)) {
    if (!byConnector.get(connector)?.push(task)) byConnector.set(connector, [task]);
  }
  return writer.groups(byConnector, (task) => writer.int32(task));
}

export function encodeAssignment(version: number, assignment: WorkerAssignment): Buffer {
  const { configMismatch, leaderId, leaderUrl, configOffset, assigned, revoked, delayMs } = assignment;
  const writer = new WireWriter().int16(version).int16(Number(configMismatch));
  writeJobs(writer.string(leaderId).string(leaderUrl).int64(configOffset), assigned);
  if (version > 0) writeJobs(writer, revoked).int32(delayMs);
  return Buffer.concat(writer.finish());
}

export function encodeMetadata(version: number, { url, configOffset, allocation }: MemberMetadata): Buffer {
  const writer = new WireWriter().int16(version).string(url).int64(configOffset);
  if (version > 0 && allocation) writer.bytes([encodeAssignment(version, allocation)]);
  else if (version > 0) writer.int32(-1);
  return Buffer.concat(writer.finish());
}

function readJobs(reader: WireReader): JobId[] {
  return reader.groups((connector) => jobId({ connector, task: reader.int32() }));
}

/** Reads what follows the version number. An older version ends early, and its missing fields take their defaults. */
function decode<T>(bytes: Buffer, read: (reader: WireReader, hasMore: () => boolean) => T): T {
  const reader = new WireReader(bytes, 2);
  try {
    return read(reader, () => reader.position < bytes.length);
  } catch (cause) {
    throw clusterError.GROUP_REFUSED("A group message is not in Kafka Connect's format", { cause });
  }
}

export function decodeAssignment(bytes: Buffer): WorkerAssignment {
  return decode(bytes, (reader, hasMore) => ({
    configMismatch: reader.int16() !== 0,
    leaderId: reader.string(),
    leaderUrl: reader.string(),
    configOffset: reader.int64(),
    assigned: readJobs(reader),
    revoked: hasMore() ? readJobs(reader) : [],
    delayMs: hasMore() ? reader.int32() : 0,
  }));
}

export function decodeMetadata(bytes: Buffer): MemberMetadata {
  return decode(bytes, (reader, hasMore) => {
    const [url, configOffset] = [reader.string(), reader.int64()];
    const allocation = hasMore() ? reader.slice(reader.int32()) : null;
    return { url, configOffset, allocation: allocation?.length ? decodeAssignment(allocation) : null };
  });
}
