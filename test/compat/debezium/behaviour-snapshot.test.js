import assert from 'node:assert/strict';
import { test } from 'node:test';
import { unfinishedOffset } from '#connectors/postgres/position/stored-offset.js';
import { differential } from './harness.js';

const compare = differential();

const TABLES = `CREATE TABLE empty (id int PRIMARY KEY); CREATE TABLE one (id int PRIMARY KEY); CREATE TABLE "Upper" (id int);
  CREATE TABLE many (id int PRIMARY KEY, note text, v text); CREATE TABLE zero (id int PRIMARY KEY); ALTER TABLE many REPLICA IDENTITY FULL;
  INSERT INTO one VALUES (1); INSERT INTO "Upper" VALUES (2), (1);
  INSERT INTO many SELECT g * 7 % 2500, 'n', 'v' FROM generate_series(1, 2500) g; UPDATE many SET v = 'w' WHERE id < 3`;

for (const list of ['', 'public.one,public.many', 'public.empty,public.many,public.zero', 'public.one']) {
  test(`the order of tables and rows, and their markers, for "${list}"`, (t) =>
    compare(t, { setup: TABLES, config: list ? { 'table.include.list': list } : {} }));
}

test('a select override, and a table that is only streamed', (t) =>
  compare(t, {
    setup: TABLES,
    config: {
      'snapshot.include.collection.list': 'public.many,public.upper',
      'snapshot.select.statement.overrides': 'public.many',
      'snapshot.select.statement.overrides.public.many': 'SELECT v, id FROM many WHERE id < 5 ORDER BY id DESC',
    },
    steps: ['INSERT INTO one VALUES (2)'],
  }));

const FAMILIES = `CREATE TABLE pt (id int PRIMARY KEY) PARTITION BY RANGE (id);
  CREATE TABLE pt_low PARTITION OF pt FOR VALUES FROM (0) TO (10); CREATE TABLE pt_rest PARTITION OF pt DEFAULT;
  CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (extra int) INHERITS (parent);
  INSERT INTO pt VALUES (1), (2), (11); INSERT INTO parent VALUES (2); INSERT INTO child VALUES (1, 1)`;

const withoutRecords = (topic) => ({
  why: 'Debezium reads each row under the root and its partition',
  topic,
  rewrite: () => [],
});
const INHERITED_ROW = {
  why: "Debezium reads a child table's rows under its parent too, where their changes never come",
  topic: 'p.public.parent',
  rewrite: ([own]) => [{ ...own, value: own.value.replace('"first_in_', '"last_in_') }],
};
const PARTITION_DIFFERENCES = {
  false: [withoutRecords('p.public.pt')],
  true: [
    withoutRecords('p.public.pt_low'),
    withoutRecords('p.public.pt_rest'),
    {
      why: 'The root is then the last table',
      topic: 'p.public.pt',
      debezium: '"last_in_data_collection"',
      penstock: '"last"',
    },
  ],
};

for (const [viaRoot, differences] of Object.entries(PARTITION_DIFFERENCES)) {
  test(`partitions and child tables, with publish.via.partition.root=${viaRoot}`, (t) =>
    compare(t, {
      setup: FAMILIES,
      config: { 'publish.via.partition.root': viaRoot },
      steps: ['INSERT INTO pt VALUES (3)'],
      differences: [INHERITED_ROW, ...differences],
    }));
}

const BY_FLAGS = 'snapshot.mode.configuration.based';
const MODES = [
  { 'snapshot.mode': 'always' },
  { 'snapshot.mode': 'when_needed' },
  { 'snapshot.mode': 'no_data' },
  {
    'snapshot.mode': 'configuration_based',
    [`${BY_FLAGS}.start.stream`]: 'true',
    [`${BY_FLAGS}.snapshot.data`]: 'true',
  },
];

for (const config of MODES) {
  test(`snapshot.mode=${config['snapshot.mode']}, over a restart`, (t) =>
    compare(t, {
      setup: 'CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)',
      config,
      steps: ['INSERT INTO t VALUES (3)', ({ restart }) => restart()],
    }));
}

test('Debezium takes the offset of an interrupted snapshot for an unfinished one', async (t) => {
  const interrupt = async (contender) => {
    await contender.stop();
    const [
      {
        partition,
        offset: { lsn },
      },
    ] = JSON.parse(await contender.offsets()).offsets;
    const own = unfinishedOffset({ lsn, xid: 1n, micros: 1 }, '[[1,"shape",1,5,["method","2020-01-01",null]]]');
    const offset = { ...own, lsn, txId: 1, ts_usec: 1 };
    await contender.rest.expect(200, 'PATCH', `${contender.path}/offsets`, { offsets: [{ partition, offset }] });
    await contender.resume({});
  };
  const { debezium } = await compare(t, {
    setup: 'CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)',
    steps: ['SELECT', ({ contenders }) => Promise.all(contenders.map(interrupt))],
  });
  assert.equal(debezium['p.public.t'].length, 4);
});
