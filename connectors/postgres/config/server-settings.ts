import { setting } from 'penstock/api';
import { allowedMethods, CHANNEL_BINDING_MODES, REQUIRE_AUTH_FORM } from '../../postgres-client/authentication.js';
import { SSL_NEGOTIATIONS } from '../../postgres-client/login.js';
import { foldName, inGroup, invalid, matching, notBlank, parseStatements } from './parsers.js';

const connection = inGroup('Connection');
const replication = inGroup('Replication');

export const connectionSettings = {
  'database.hostname': setting
    .string(connection('Host name or address of the Postgres server.', { importance: 'HIGH' }))
    .map(matching(/^[^\s/]+$/, 'Give a host name or an address, not a URL or a path')),
  'database.port': setting.int(connection('Port of the server.', { default: 5432, min: 1, max: 65535 })),
  'database.user': setting
    .string(connection('A role that may replicate and read the captured tables.', { importance: 'HIGH' }))
    .map(notBlank),
  'database.password': setting.password(connection("The role's password.", { default: null, importance: 'HIGH' })),
  'database.dbname': setting.string(connection('The database to capture.', { importance: 'HIGH' })).map(notBlank),
  'database.sslmode': setting.choice(
    ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'],
    connection('Whether to use TLS and how far to check the certificate, as in libpq.', { default: 'prefer' }),
  ),
  'database.sslrootcert': setting.string(
    connection('PEM file of the authorities that require, verify-ca and verify-full trust, or system.', {
      default: null,
    }),
  ),
  'database.sslcrl': setting.string(connection('PEM file of revoked server certificates.', { default: null })),
  'database.sslNegotiation': setting.choice(
    SSL_NEGOTIATIONS,
    connection('direct begins TLS without asking, which needs Postgres 17.', { default: 'postgres' }),
  ),
  'database.channelBinding': setting.choice(
    CHANNEL_BINDING_MODES,
    connection("Whether a SCRAM login is tied to the server's certificate, as in libpq.", { default: 'prefer' }),
  ),
  'database.requireAuth': setting
    .string(
      connection('The login methods that the server may ask for, such as scram-sha-256 or !password.', { default: '' }),
    )
    .map((list) => {
      const methods = allowedMethods(list);
      if (methods) return methods;
      throw invalid(REQUIRE_AUTH_FORM);
    }),
  'database.connectTimeout': setting
    .int(
      connection('Seconds that a login may take. A server that is silent for about four times as long is given up.', {
        default: 10,
        min: 0,
      }),
    )
    // To the JDBC driver, 0 means no limit.
    .map((seconds) => seconds || 10),
  'database.sslcert': setting.string(connection('PEM file of the client certificate.', { default: null })),
  'database.sslkey': setting.string(
    connection('File of the client key: PEM, PKCS #8 DER, or a PKCS #12 bundle (.p12, .pfx).', { default: null }),
  ),
  'database.sslpassword': setting.password(connection('Password of the client key.', { default: null })),
  'database.tcpKeepAlive': setting.boolean(connection('Send TCP keepalive probes.', { default: true })),
  'database.initial.statements': setting
    .string(connection('SQL to run on each new connection, separated by ; (;; is a semicolon).', { default: '' }))
    .map(parseStatements),
  'database.query.timeout.ms': setting.int(
    connection('Limit on catalog and heartbeat queries; 0 is none. Table scans have no limit.', {
      default: 600_000,
      min: 0,
    }),
  ),
  'errors.max.retries': setting.int(
    connection('Restarts in a row after a retriable failure before the task fails; -1 is no limit.', {
      default: -1,
      min: -1,
    }),
  ),
  'retriable.restart.connector.wait.ms': setting.long(
    connection('Longest wait before the task reconnects after a retriable failure. The first waits are shorter.', {
      default: 10_000,
      min: 0,
    }),
  ),
};

function onlyPgoutput(name: string): string {
  if (name.toLowerCase() === 'pgoutput') return name;
  throw invalid('Penstock reads only pgoutput, which is built into Postgres. Set it, with a new slot.name');
}

export const replicationSettings = {
  'plugin.name': setting
    .string(replication('The logical decoding plugin. Only pgoutput is read.', { default: 'pgoutput' }))
    .map(onlyPgoutput),
  'slot.name': setting
    .string(replication('The replication slot. Each connector needs its own.', { default: 'debezium' }))
    .map(matching(/^[a-z0-9_]{1,63}$/, 'Use 1 to 63 lower-case letters, digits and underscores')),
  'slot.drop.on.stop': setting.boolean(
    replication('Drop the slot when the task is stopped. For tests: later changes are lost.', { default: false }),
  ),
  'slot.failover': setting.boolean(
    replication('Create a slot that standbys synchronise. Takes effect on a primary from Postgres 17.', {
      default: false,
    }),
  ),
  'slot.max.retries': setting.int(
    replication('A task waits for a slot that is in use for this number times slot.retry.delay.ms, and then fails.', {
      default: 6,
      min: 0,
    }),
  ),
  'slot.retry.delay.ms': setting.long(
    replication('Multiplied by slot.max.retries, how long a task waits for a slot that is in use.', {
      default: 10_000,
      min: 0,
    }),
  ),
  'publication.name': setting
    .string(replication('The publication whose changes are read.', { default: 'dbz_publication' }))
    .map(matching(/^("[^"]{1,63}"|[^"]{1,63})$/, 'Use 1 to 63 characters'))
    // Debezium puts the name into SQL as it is, where Postgres folds it unless it is quoted.
    .map(foldName),
  'publication.autocreate.mode': setting.choice(
    ['all_tables', 'filtered', 'no_tables', 'disabled'],
    replication(
      'Which tables a missing publication is created for. If unset, the captured tables, and the connector keeps it up to date. filtered also keeps an existing publication up to date.',
      { default: null },
    ),
  ),
  'publish.via.partition.root': setting.boolean(
    replication(
      "false gives each partition its own topic. Unset, a new connector sends a partitioned table under its root's name. true also sets that option on a new publication.",
      { default: null },
    ),
  ),
  'status.update.interval.ms': setting.int(
    replication('Longest time between status messages to the server.', { default: 10_000, min: 1 }),
  ),
  'lsn.flush.mode': setting.choice(
    ['connector', 'manual', 'connector_and_driver'],
    replication('manual never advances the slot. The other two advance it to each stored offset.', { default: null }),
  ),
  'flush.lsn.source': setting.boolean(
    replication('The older form of lsn.flush.mode: false means manual.', { default: true }),
  ),
  'offset.mismatch.strategy': setting.choice(
    ['no_validation', 'trust_offset', 'trust_slot', 'trust_greater_lsn'],
    replication('A slot ahead of the stored offset fails the task, except under trust_slot and trust_greater_lsn.', {
      default: 'no_validation',
    }),
  ),
};
