import { type ConnectRecord, PlainStruct, type StructSchema, schemas } from 'penstock/api';
import type { Lsn } from '../protocol/lsn.js';
import type { LogicalMessage } from '../protocol/pgoutput.js';
import { binaryForm } from '../types/scalars.js';
import { plainRecord } from './batch.js';
import { TRANSACTION_SCHEMA } from './envelope.js';
import type { EventContext } from './event-context.js';
import { SOURCE_SCHEMA, SourceBlock, type SourceInfo, SourceTemplate } from './source-block.js';

const PREFIX = { name: 'prefix', schema: schemas.primitive('string', { optional: true }) };
/** What messages are counted under in a transaction. */
const COLLECTION = 'LOGICAL_DECODING_MESSAGE';

function struct(name: string, fields: StructSchema['fields']): StructSchema {
  return schemas.struct(fields, { name: `io.debezium.connector.postgresql.${name}`, version: 1 });
}

export type MessageRecords = (message: LogicalMessage, sourceInfo: SourceInfo, lsn: Lsn) => ConnectRecord;

/** Returns the builder of records for what `pg_logical_emit_message` writes. */
export function messageRecords(context: EventContext): MessageRecords {
  const { settings } = context;
  const binary = binaryForm(settings);
  // Debezium does not apply topic.delimiter here.
  const topic = `${settings['topic.prefix']}.message`;
  const template = new SourceTemplate(settings, { schema: '', name: '' }, null);
  const keySchema = struct('MessageKey', [PREFIX]);
  const bodySchema = struct('Message', [
    PREFIX,
    { name: 'content', schema: schemas.primitive(binary.type, { optional: true }) },
  ]);
  const valueSchema = struct('MessageValue', [
    { name: 'op', schema: schemas.primitive('string') },
    { name: 'ts_ms', schema: schemas.primitive('int64', { optional: true }) },
    { name: 'source', schema: SOURCE_SCHEMA },
    { name: 'transaction', schema: TRANSACTION_SCHEMA },
    { name: 'message', schema: bodySchema },
  ]);
  return ({ prefix, content, transactional }, sourceInfo, lsn) => {
    const value = new PlainStruct(valueSchema, [
      'm',
      BigInt(Math.floor(context.micros / 1000)),
      new SourceBlock(template, sourceInfo, lsn),
      (transactional && context.transaction?.count(COLLECTION, lsn)) || null,
      new PlainStruct(bodySchema, [prefix, binary.encode(content)]),
    ]);
    return plainRecord(topic, new PlainStruct(keySchema, [prefix]), value);
  };
}
