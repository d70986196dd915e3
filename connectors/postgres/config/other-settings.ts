import { type Setting, setting } from 'penstock/api';

function refused(doc: string, ...harmless: string[]): Setting<null> {
  return setting.unsupported({ doc, harmless, group: 'Not implemented', importance: 'LOW' });
}

function withoutEffect(doc: string, keys: readonly string[]): Record<string, Setting<string | null>> {
  const declared = setting.string({ doc, default: null, group: 'Without effect', importance: 'LOW' });
  return Object.fromEntries(keys.map((key) => [key, declared]));
}

/** Debezium's keys that would change the data. Each may still have the values that ask for what happens anyway. */
export const refusedSettings = {
  'include.schema.comments': refused('Column comments in schemas.', 'false'),
  'snapshot.tables.order.by.row.count': refused('Ordering tables by size.', 'disabled'),
  'snapshot.query.mode': refused('A Java class that writes snapshot queries.', 'select_all'),
  'snapshot.locking.mode': refused('Tables always get an ACCESS SHARE lock during a snapshot.', 'none', 'shared'),
  'event.processing.failure.handling.mode': refused('Skipping events that cannot be read.', 'fail'),
  'guardrail.collections.limit.action': refused('Failing when too many tables are captured.', 'warn'),
  'topic.naming.strategy': refused('A Java class that names topics.', 'io.debezium.schema.SchemaTopicNamingStrategy'),
  'sourceinfo.struct.maker': refused(
    'A Java class that builds the source block.',
    'io.debezium.connector.postgresql.PostgresSourceInfoStructMaker',
  ),
  'transaction.metadata.factory': refused(
    'A Java class that builds the transaction block.',
    'io.debezium.pipeline.txmetadata.DefaultTransactionMetadataFactory',
  ),
  converters: refused('Java classes that convert column values.'),
  'database.sslfactory': refused('A Java class that makes TLS sockets. Use database.sslmode.'),
  'database.gssEncMode': refused('GSSAPI encryption. Use database.sslmode.', 'disable', 'allow', 'prefer'),
  'database.connection.factory.class': refused('A Java class that makes connections.'),
};

export const ignoredSettings = {
  ...withoutEffect('Reads are bounded in bytes, and a poll returns as soon as there is data.', [
    'max.batch.size',
    'max.queue.size',
    'max.queue.size.in.bytes',
    'poll.interval.ms',
    'query.fetch.size',
    'snapshot.fetch.size',
  ]),
  ...withoutEffect('A snapshot is one REPEATABLE READ view, and each table is read by one query.', [
    'snapshot.max.threads.multiplier',
    'legacy.snapshot.max.threads',
    'snapshot.isolation.mode',
  ]),
  ...withoutEffect('Incremental snapshots never write to the database, and always cope with schema changes.', [
    'read.only',
    'incremental.snapshot.watermarking.strategy',
    'incremental.snapshot.allow.schema.changes',
  ]),
  ...withoutEffect('Belongs to a feature that is refused where it is switched on.', [
    'guardrail.collections.max',
    'notification.http.url',
    'notification.http.timeout.ms',
    'notification.http.retries',
    'notification.http.allow.private.networks',
    'snapshot.mode.custom.name',
    'snapshot.query.mode.custom.name',
    'snapshot.locking.mode.custom.name',
    'snapshot.mode.configuration.based.snapshot.schema',
    'snapshot.mode.configuration.based.snapshot.on.schema.error',
  ]),
  ...withoutEffect("Tunes or monitors Debezium's internals, and does not change the data.", [
    'schema.refresh.mode',
    'topic.cache.size',
    'signal.kafka.poll.timeout.ms',
    'signal.emit.failure.max.retries',
    'signal.emit.failure.backoff.ms',
    'lsn.flush.timeout.ms',
    'lsn.flush.timeout.action',
    'connection.validation.timeout.ms',
    'executor.shutdown.timeout.ms',
    'memory.management.schemas.class',
    'memory.management.tables.class',
    'statistics.metrics.enabled',
    'custom.metric.tags',
    'custom.sanitize.pattern',
    'openlineage.integration.enabled',
  ]),
};
