import { int32At, malformed } from '../../postgres-client/message-queue.js';
import { type Lsn, readLsn } from './lsn.js';
import { NULL_CELL, Tuple } from './tuple.js';

export interface RelationColumn {
  readonly name: string;
  readonly typeOid: number;
  readonly modifier: number;
  /** Whether the column is in the replica identity, and so in the old row of an update or delete. */
  readonly inIdentity: boolean;
}

export interface Relation {
  readonly kind: 'relation';
  readonly oid: number;
  readonly schema: string;
  readonly name: string;
  /** As `pg_class.relreplident`. */
  readonly identity: string;
  readonly columns: readonly RelationColumn[];
}

export interface RowChange {
  readonly kind: 'INSERT' | 'UPDATE' | 'DELETE';
  readonly oid: number;
  readonly before: Tuple | null;
  /** False where `before` holds only the identity's columns, and NULL for the rest. */
  readonly beforeIsWhole: boolean;
  readonly after: Tuple | null;
}

export interface LogicalMessage {
  readonly kind: 'message';
  readonly transactional: boolean;
  readonly prefix: string;
  readonly content: Buffer;
}

export interface Begin {
  readonly kind: 'begin';
  readonly commitLsn: Lsn;
  /** The commit time, since the Unix epoch. */
  readonly micros: number;
  readonly xid: number;
}

export type PgoutputMessage =
  | RowChange
  | Begin
  | Relation
  | LogicalMessage
  /** Postgres 13 sends it in place of an origin that has been dropped. */
  | { readonly kind: 'empty' }
  | { readonly kind: 'commit'; readonly endLsn: Lsn }
  | { readonly kind: 'origin'; readonly lsn: Lsn; readonly name: string }
  | { readonly kind: 'type'; readonly oid: number; readonly schema: string; readonly name: string }
  | { readonly kind: 'truncate'; readonly oids: readonly number[] };

export const POSTGRES_EPOCH_MICROS = 946_684_800_000_000;

const code = (char: string): number => char.charCodeAt(0);
const TEXT = code('t');
const NULL = code('n');
const UNCHANGED = code('u');

class MessageReader {
  constructor(
    private readonly bytes: Buffer,
    public at: number,
    private readonly end: number,
  ) {}

  /** Steps over a field, and returns where it starts. */
  skip(length: number): number {
    const start = this.at;
    if (length < 0 || start + length > this.end) throw malformed('a field runs past the end');
    this.at = start + length;
    return start;
  }

  byte(): number {
    return this.bytes[this.skip(1)] as number;
  }

  char(): string {
    return String.fromCharCode(this.byte());
  }

  uint16(): number {
    return (this.byte() << 8) | this.byte();
  }

  int32(): number {
    return int32At(this.bytes, this.skip(4));
  }

  uint32(): number {
    return this.int32() >>> 0;
  }

  lsn(): Lsn {
    return readLsn(this.bytes, this.skip(8));
  }

  time(): number {
    return this.int32() * 2 ** 32 + this.uint32() + POSTGRES_EPOCH_MICROS;
  }

  text(): string {
    const length = this.bytes.indexOf(0, this.at) - this.at;
    const start = this.skip(length);
    return this.bytes.toString('utf8', start, this.skip(1));
  }

  counted(): Buffer {
    const start = this.skip(this.int32());
    return this.bytes.subarray(start, this.at);
  }

  tuple(): Tuple {
    const tuple = new Tuple(this.bytes, this.uint16());
    for (let cell = 0; cell < tuple.length; cell++) {
      const form = this.byte();
      if (form === TEXT) tuple.set(cell, this.skip(this.int32()), this.at);
      else if (form === NULL) tuple.set(cell, NULL_CELL, 0);
      else if (form === UNCHANGED) tuple.setUnchanged(cell);
      else throw malformed(`a column has the unknown form ${form}`);
    }
    return tuple;
  }
}

function readRowChange(kind: RowChange['kind'], reader: MessageReader): RowChange {
  const oid = reader.uint32();
  const first = reader.char();
  const hasBefore = kind !== 'INSERT' && (first === 'K' || first === 'O');
  const before = hasBefore ? reader.tuple() : null;
  if (kind === 'DELETE') {
    if (!before) throw malformed('a delete has no old row');
    return { kind, oid, before, beforeIsWhole: first === 'O', after: null };
  }
  if ((hasBefore ? reader.char() : first) !== 'N') throw malformed('a change has no new row');
  return { kind, oid, before, beforeIsWhole: first === 'O', after: reader.tuple() };
}

function readRelation(reader: MessageReader): Relation {
  const table = { oid: reader.uint32(), schema: reader.text(), name: reader.text(), identity: reader.char() };
  const columns = Array.from({ length: reader.uint16() }, () => ({
    inIdentity: (reader.byte() & 1) === 1,
    name: reader.text(),
    typeOid: reader.uint32(),
    modifier: reader.int32(),
  }));
  return { kind: 'relation', ...table, columns };
}

function readTruncate(reader: MessageReader): PgoutputMessage {
  const count = reader.uint32();
  reader.skip(1); // CASCADE and RESTART IDENTITY
  const oids: number[] = [];
  while (oids.length < count) oids.push(reader.uint32());
  return { kind: 'truncate', oids };
}

function readMessage(reader: MessageReader): PgoutputMessage {
  const tag = reader.char();
  switch (tag) {
    case 'I':
      return readRowChange('INSERT', reader);
    case 'U':
      return readRowChange('UPDATE', reader);
    case 'D':
      return readRowChange('DELETE', reader);
    case 'B':
      return { kind: 'begin', commitLsn: reader.lsn(), micros: reader.time(), xid: reader.uint32() };
    case 'C': {
      reader.skip(9); // flags, and the start of the commit record
      const endLsn = reader.lsn();
      reader.skip(8); // the time, which Begin gave
      return { kind: 'commit', endLsn };
    }
    case 'R':
      return readRelation(reader);
    case 'T':
      return readTruncate(reader);
    case 'O':
      return { kind: 'origin', lsn: reader.lsn(), name: reader.text() };
    case 'Y':
      return { kind: 'type', oid: reader.uint32(), schema: reader.text(), name: reader.text() };
    case 'M': {
      const transactional = (reader.byte() & 1) === 1;
      reader.skip(8); // the LSN, which the frame gave
      return { kind: 'message', transactional, prefix: reader.text(), content: reader.counted() };
    }
    default:
      throw malformed(`its type is ${code(tag)}`);
  }
}

/** Reads one message of version 1 of the pgoutput protocol. Rows stay views of `bytes`. */
export function parsePgoutput(bytes: Buffer, start: number, end: number): PgoutputMessage {
  if (start === end) return { kind: 'empty' };
  const reader = new MessageReader(bytes, start, end);
  const message = readMessage(reader);
  if (reader.at !== end) throw malformed('bytes are left over');
  return message;
}
