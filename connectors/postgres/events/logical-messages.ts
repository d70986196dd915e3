import { type ConnectRecord, PlainStruct, schemas } from 'penstock/api';
import type { Lsn } from '../protocol/lsn.js';
import type { LogicalMessage } from '../protocol/pgoutput.js';
import { namedStruct, OPTIONAL_INT64, OPTIONAL_STRING, STRING } from '../types/codec.js';
import { BINARY_FORMS } from '../types/scalars.js';
import { plainRecord } from './batch.js';
import { TRANSACTION_SCHEMA } from './envelope.js';
import type { EventContext } from './event-context.js';
import { SOURCE_SCHEMA, SourceBlock, type SourceInfo, SourceTemplate } from './source-block.js';

/** What messages are counted under in a transaction. */
const COLLECTION = 'LOGICAL_DECODING_MESSAGE';

const NAMESPACE = 'io.debezium.connector.postgresql';

export type MessageRecords = (message: LogicalMessage, sourceInfo: SourceInfo, lsn: Lsn) => ConnectRecord;

/** Returns the builder of records for what `pg_logical_emit_message` writes. */
export function messageRecords(context: EventContext): MessageRecords {
  const { settings } = context;
  const binary = BINARY_FORMS[settings['binary.handling.mode']];
  // Debezium does not apply topic.delimiter here.
  const topic = `${settings['topic.prefix']}.message`;
  const template = new SourceTemplate(settings, { schema: '', name: '' }, null);
  const keySchema = namedStruct(`${NAMESPACE}.MessageKey`, { prefix: OPTIONAL_STRING });
  const contentSchema = schemas.primitive(binary.type, { optional: true });
  const bodySchema = namedStruct(`${NAMESPACE}.Message`, { prefix: OPTIONAL_STRING, content: contentSchema });
  const valueSchema = namedStruct(`${NAMESPACE}.MessageValue`, {
    op: STRING,
    ts_ms: OPTIONAL_INT64,
    source: SOURCE_SCHEMA,
    transaction: TRANSACTION_SCHEMA,
    message: bodySchema,
  });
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
