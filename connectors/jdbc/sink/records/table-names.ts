import { jdbcError } from '../../common/error-codes.js';
import type { JdbcTableName } from '../../db/dialect.js';
import type { JdbcSinkOptions } from '../config/options.js';
import { member, memberReader, type RowEvent } from './events.js';

/** The format with the event's `${source.…}` filled in. Null for a tombstone, whose delete event named the table. */
export function formatFor({ envelope, action }: RowEvent, { tableFormat, keys }: JdbcSinkOptions): string | null {
  if (!tableFormat.includes('${source.')) return tableFormat;
  if (envelope === null && action === 'delete') return null;
  return tableFormat.replace(/\$\{source\.(\w+)\}/g, (placeholder, name: string) => {
    const value = member(member(envelope, 'source'), name);
    if (value !== null) return String(value);
    throw jdbcError.JDBC_UNSUPPORTED_RECORD(
      `The record has nothing for ${placeholder} in ${keys.tableFormat}, which needs change events.`,
    );
  });
}

function fullName(format: string, topic: string, options: JdbcSinkOptions): string {
  if (options.tablesByTopic.size > 0) {
    const mapped = options.tablesByTopic.get(topic);
    if (mapped) return mapped;
    throw jdbcError.JDBC_INVALID_TABLE_NAME(
      `The topic ${topic} is not in topics.to.tables.mapping. Add ${topic}:TABLE to it.`,
    );
  }
  const name = format.replaceAll('${topic}', () =>
    options.vendor === 'debezium' ? topic.replaceAll('.', '_') : topic,
  );
  return options.normalizesNames ? name.replace(/\W/g, '_') : name;
}

export function namingAdvice({ vendor, keys }: JdbcSinkOptions): string {
  const others = vendor === 'debezium' ? '' : ', table.name.normalize=true or topics.to.tables.mapping';
  return `A dot in a table's name ends its schema. To name another table, set ${keys.tableFormat}${others}.`;
}

export function tableNameOf(format: string, topic: string, options: JdbcSinkOptions): JdbcTableName {
  const full = fullName(format, topic, options);
  const parts = full.split('.');
  const [name = '', schema = '', catalog] = parts.toReversed();
  const { url } = options.endpoint;
  const database = url.driver === 'postgresql' ? url.database || options.endpoint.property('user') : undefined;
  if (parts.length <= 3 && !parts.includes('') && (catalog === undefined || catalog === database))
    return { schema, name };
  throw jdbcError.JDBC_INVALID_TABLE_NAME(
    `The topic ${topic} leads to "${full}", which is no table of this database. ${namingAdvice(options)}`,
  );
}

/** A MySQL source has a database where Postgres has a schema. */
function sourceTableOf({ envelope }: RowEvent): string {
  const source = member(envelope, 'source');
  return `${member(source, 'schema') ?? member(source, 'db') ?? ''}.${member(source, 'table')}`;
}

/** The topic that the record was read from, with a change event's table. Null for a tombstone, which could be either's. */
export function sourceOf(event: RowEvent): string | null {
  const { envelope, action, record } = event;
  if (envelope !== null) return `${sourceTableOf(event)} in ${record.origin.topic}`;
  return action === 'delete' ? null : record.origin.topic;
}

const sourceBlockOf = memberReader('source');
const [databaseOf, schemaOf, tableOf] = [memberReader('db'), memberReader('schema'), memberReader('table')];

/** Quicker than comparing what `sourceOf` gives. */
export function surelyShareSource(one: RowEvent, other: RowEvent): boolean {
  if (one.record.origin.topic !== other.record.origin.topic) return false;
  if (one.envelope === null || other.envelope === null) return one.envelope === other.envelope;
  const first = sourceBlockOf(one.envelope);
  const second = sourceBlockOf(other.envelope);
  if (first === second) return true;
  const schema = schemaOf(first);
  if (tableOf(first) !== tableOf(second) || schema !== schemaOf(second)) return false;
  return schema !== null || databaseOf(first) === databaseOf(second);
}

/**
 * What the format names a table after: a topic, or a source's table. Two of those in one table are an accident of
 * folding case, replacing dots or leaving the schema out. Null where the config itself names the table.
 */
export function namesakeOf(event: RowEvent, { tableFormat, tablesByTopic }: JdbcSinkOptions): string | null {
  if (tablesByTopic.size > 0) return null;
  if (tableFormat.includes('${topic}')) return `the topic ${event.record.topic}`;
  return tableFormat.includes('${source.table}') ? `the source table ${sourceTableOf(event)}` : null;
}
