import { ConnectError } from '../../api/index.js';
import { type JobId, jobId, parseJobId } from '../job-id.js';

/** Connect's protocol names, by version. Version 0 is eager, and 2 adds signed internal calls to 1. */
export const PROTOCOL_NAMES: readonly string[] = ['default', 'compatible', 'sessioned'];

export interface Assignment {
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

export interface MemberMetadata {
  readonly url: string;
  readonly configOffset: bigint;
  /** The member's last assignment, but listing all the work that it holds. */
  readonly allocation: Assignment | null;
}

function int(value: number, bytes: 2 | 4): Buffer {
  const buffer = Buffer.alloc(bytes);
  buffer.writeIntBE(value, 0, bytes);
  return buffer;
}

function int64(value: bigint): Buffer {
  const buffer = Buffer.alloc(8);
  buffer.writeBigInt64BE(value);
  return buffer;
}

function string(text: string): Buffer {
  const bytes = Buffer.from(text);
  return Buffer.concat([int(bytes.length, 2), bytes]);
}

function jobs(list: readonly JobId[]): Buffer {
  const byConnector = new Map<string, Buffer[]>();
  for (const { connector, task } of list.map(parseJobId)) {
    const tasks = byConnector.get(connector) ?? [];
    tasks.push(int(task, 4));
    byConnector.set(connector, tasks);
  }
  const entries = [...byConnector].flatMap(([name, tasks]) => [string(name), int(tasks.length, 4), ...tasks]);
  return Buffer.concat([int(byConnector.size, 4), ...entries]);
}

export function encodeAssignment(version: number, assignment: Assignment): Buffer {
  const { configMismatch, leaderId, leaderUrl, configOffset, assigned, revoked, delayMs } = assignment;
  const parts = [int(version, 2), int(configMismatch ? 1 : 0, 2), string(leaderId), string(leaderUrl)];
  parts.push(int64(configOffset), jobs(assigned));
  if (version > 0) parts.push(jobs(revoked), int(delayMs, 4));
  return Buffer.concat(parts);
}

export function encodeMetadata(version: number, { url, configOffset, allocation }: MemberMetadata): Buffer {
  const parts = [int(version, 2), string(url), int64(configOffset)];
  if (version > 0) {
    const bytes = allocation ? encodeAssignment(version, allocation) : Buffer.alloc(0);
    parts.push(int(allocation ? bytes.length : -1, 4), bytes);
  }
  return Buffer.concat(parts);
}

class Reader {
  private position = 0;

  constructor(private readonly buffer: Buffer) {}

  /** An older version ends early, and its missing fields take their defaults. */
  get done(): boolean {
    return this.position === this.buffer.length;
  }

  bytes(length: number): Buffer {
    if (length < 0 || this.position + length > this.buffer.length) {
      throw new ConnectError("A group message is not in Kafka Connect's format");
    }
    this.position += length;
    return this.buffer.subarray(this.position - length, this.position);
  }

  int(bytes: 2 | 4): number {
    return this.bytes(bytes).readIntBE(0, bytes);
  }

  int64(): bigint {
    return this.bytes(8).readBigInt64BE();
  }

  string(): string {
    return this.bytes(this.int(2)).toString();
  }

  jobs(): JobId[] {
    const list: JobId[] = [];
    for (let entries = this.int(4); entries > 0; entries--) {
      const connector = this.string();
      for (let tasks = this.int(4); tasks > 0; tasks--) list.push(jobId({ connector, task: this.int(4) }));
    }
    return list;
  }
}

export function decodeAssignment(bytes: Buffer): Assignment {
  const reader = new Reader(bytes);
  reader.int(2);
  return {
    configMismatch: reader.int(2) !== 0,
    leaderId: reader.string(),
    leaderUrl: reader.string(),
    configOffset: reader.int64(),
    assigned: reader.jobs(),
    revoked: reader.done ? [] : reader.jobs(),
    delayMs: reader.done ? 0 : reader.int(4),
  };
}

export function decodeMetadata(bytes: Buffer): MemberMetadata {
  const reader = new Reader(bytes);
  reader.int(2);
  const [url, configOffset] = [reader.string(), reader.int64()];
  const length = reader.done ? -1 : reader.int(4);
  return { url, configOffset, allocation: length > 0 ? decodeAssignment(reader.bytes(length)) : null };
}
