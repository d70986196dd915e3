import { test } from 'node:test';
import { differential } from './harness.js';

const compare = differential();

const TABLE = 'CREATE TABLE t (id int PRIMARY KEY, v text);';
const LIFE = `INSERT INTO t VALUES (1, 'a'); UPDATE t SET v = 'b'; UPDATE t SET id = 2; DELETE FROM t`;
const TOASTED = `${TABLE} ALTER TABLE t ADD n int, ADD b bytea, ALTER v SET STORAGE EXTERNAL, ALTER b SET STORAGE EXTERNAL;
  INSERT INTO t VALUES (1, repeat('x', 3000), 0, repeat('y', 3000)::bytea)`;

test('replica identities', (t) =>
  compare(t, {
    setup: `CREATE TABLE t (id int PRIMARY KEY, v text, n int NOT NULL DEFAULT 7, s text NOT NULL DEFAULT '');
      CREATE TABLE by_index (a int NOT NULL, b int NOT NULL, v text); CREATE UNIQUE INDEX ba ON by_index (b, a);
      ALTER TABLE by_index REPLICA IDENTITY USING INDEX ba`,
    steps: [
      LIFE,
      `ALTER TABLE t REPLICA IDENTITY FULL; ${LIFE}`,
      `INSERT INTO by_index VALUES (1, 2, 'a'); UPDATE by_index SET v = 'b'; UPDATE by_index SET a = 3; DELETE FROM by_index`,
    ],
  }));

test('replica.identity.autoset.values', (t) =>
  compare(t, { setup: TABLE, config: { 'replica.identity.autoset.values': 'public.t:FULL' }, steps: [LIFE] }));

test('untouched large values', (t) =>
  compare(t, {
    setup: TOASTED,
    config: { 'unavailable.value.placeholder': 'hex:2d2d' },
    steps: ['UPDATE t SET n = 1; UPDATE t SET id = 2', 'ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET n = 2'],
  }));

test('the reselect post-processor', (t) =>
  compare(t, {
    setup: TOASTED,
    config: {
      'post.processors': 'again',
      'post.processors.again.type': 'io.debezium.processors.reselect.ReselectColumnsPostProcessor',
      'post.processors.again.reselect.columns.exclude.list': 'public.t:b',
    },
    steps: ['UPDATE t SET n = NULL; UPDATE t SET n = 1', 'UPDATE t SET id = 2', 'UPDATE t SET n = 2; DELETE FROM t'],
  }));

for (const skipped of ['c', 'u', 'd']) {
  test(`skipped.operations=${skipped}, on a publication of everything`, (t) =>
    compare(t, {
      setup: `${TABLE} CREATE PUBLICATION everything FOR ALL TABLES`,
      config: { 'skipped.operations': skipped, 'publication.name': 'everything' },
      steps: [`${LIFE}; TRUNCATE t`],
    }));
}

test('keys, column filters, and no tombstones or headers', (t) =>
  compare(t, {
    setup: `${TABLE} ALTER TABLE t ADD secret text, ADD n int, REPLICA IDENTITY FULL; CREATE TABLE other (id int PRIMARY KEY)`,
    config: {
      'message.key.columns': 'public.t:v,id',
      'column.exclude.list': 'public.t.secret',
      'table.exclude.list': 'public.other',
      'skip.messages.without.change': 'true',
      'tombstones.on.delete': 'false',
      'extended.headers.enabled': 'false',
    },
    steps: [
      `INSERT INTO t VALUES (5, NULL); UPDATE t SET secret = 's'; UPDATE t SET n = 1; DELETE FROM t`,
      LIFE,
      'INSERT INTO other VALUES (1)',
    ],
  }));

const MESSAGE_COUNTS = /\[[^[]*LogicalDecodingMessageId@[^\]]*\]/;
const NAMED_COUNTS =
  '[{"data_collection":"LOGICAL_DECODING_MESSAGE","event_count":1},{"data_collection":"public.apple","event_count":1}]';

test('transaction metadata', (t) =>
  compare(t, {
    setup: `${TABLE} CREATE TABLE zebra (id int PRIMARY KEY); CREATE TABLE apple (id int PRIMARY KEY);
      CREATE TABLE other (id int PRIMARY KEY); INSERT INTO zebra VALUES (0)`,
    config: {
      'provide.transaction.metadata': 'true',
      'table.exclude.list': 'public.other',
      'skipped.operations': 'none',
    },
    steps: [
      `INSERT INTO zebra VALUES (1); ${LIFE}; INSERT INTO apple VALUES (1), (2); INSERT INTO other VALUES (1)`,
      'INSERT INTO other VALUES (2)',
      'TRUNCATE zebra, apple',
      `INSERT INTO apple VALUES (3); SELECT pg_logical_emit_message(true, 'note', 'text')`,
    ],
    differences: [
      {
        why: 'Debezium counts each logical message under the identity hash of a Java object',
        topic: 'p.transaction',
        rewrite: (records) =>
          records.map((record) => ({ ...record, value: record.value.replace(MESSAGE_COUNTS, NAMED_COUNTS) })),
      },
    ],
  }));

test('logical messages', (t) =>
  compare(t, {
    setup: TABLE,
    config: { 'message.prefix.exclude.list': 'no.*', 'binary.handling.mode': 'hex' },
    steps: [
      `INSERT INTO t VALUES (1); SELECT pg_logical_emit_message(true, 'inside', 'é'), pg_logical_emit_message(true, 'nope', '')`,
      `SELECT txid_current(), pg_logical_emit_message(false, 'alone', '')`,
      'INSERT INTO t VALUES (2)',
    ],
  }));

for (const mode of ['none', 'avro', 'avro_unicode']) {
  test(`topic names, heartbeats and name adjustment ${mode}`, (t) =>
    compare(t, {
      setup:
        'CREATE SCHEMA "1-s"; CREATE TABLE "1-s"."Tä_b le" ("1 a" int PRIMARY KEY, "b_é" int); INSERT INTO "1-s"."Tä_b le" VALUES (0)',
      config: {
        'schema.name.adjustment.mode': mode,
        'field.name.adjustment.mode': mode,
        'topic.delimiter': '-',
        'heartbeat.interval.ms': '100',
        'provide.transaction.metadata': 'true',
        'topic.transaction': 'tx',
      },
      steps: [
        'INSERT INTO "1-s"."Tä_b le" VALUES (1, 2)',
        `SELECT txid_current(), pg_logical_emit_message(false, 'alone', '')`,
      ],
    }));
}

test('schema changes and new tables', (t) =>
  compare(t, {
    setup: `${TABLE} CREATE TYPE m AS ENUM ('b', 'a'); CREATE TABLE k (x m PRIMARY KEY)`,
    // Debezium may read the catalog before a commit is visible, so no step has both DDL and rows.
    steps: [
      'ALTER TABLE t ADD n int NOT NULL DEFAULT 1',
      `INSERT INTO t VALUES (1, 'a')`,
      'ALTER TABLE t RENAME v TO w',
      `INSERT INTO t VALUES (2, 'b')`,
      'ALTER TABLE t ALTER n TYPE bigint, DROP w',
      'UPDATE t SET n = 5',
      `ALTER TABLE t RENAME TO renamed; CREATE TABLE fresh (a int, b int, PRIMARY KEY (b, a)); ALTER TYPE m ADD VALUE 'c'`,
      `INSERT INTO renamed VALUES (3); INSERT INTO fresh VALUES (1, 2); INSERT INTO k VALUES ('c')`,
    ],
  }));

for (const viaRoot of ['false', 'true']) {
  test(`partitioned tables, with publish.via.partition.root=${viaRoot}`, (t) =>
    compare(t, {
      setup: `CREATE TABLE pt (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE pt1 PARTITION OF pt FOR VALUES FROM (0) TO (10); CREATE TABLE pt2 PARTITION OF pt DEFAULT`,
      config: { 'publish.via.partition.root': viaRoot },
      steps: ['INSERT INTO pt VALUES (1); UPDATE pt SET id = 2; UPDATE pt SET id = 20'],
    }));
}

test('a replication origin', (t) =>
  compare(t, {
    setup: TABLE,
    steps: [
      async ({ database: { name, query } }) => {
        await query(`SELECT pg_replication_origin_create('${name}'), pg_replication_origin_session_setup('${name}')`);
        await query(`SELECT pg_replication_origin_xact_setup('0/10', now()); INSERT INTO t VALUES (1)`);
        await query(`SELECT pg_replication_origin_session_reset(), pg_replication_origin_drop('${name}')`);
      },
      'INSERT INTO t VALUES (2)',
    ],
  }));
