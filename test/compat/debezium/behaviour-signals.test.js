import { test } from 'node:test';
import { differential } from './harness.js';

const compare = differential();

const SETUP = `CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE empty (id int PRIMARY KEY);
  CREATE TABLE signals (id varchar(42) PRIMARY KEY, type text, data text);
  INSERT INTO t VALUES (3, 'a'), (1, 'c'), (2, 'b'), (4, NULL)`;
const CONFIG = {
  'signal.data.collection': 'public.signals',
  'incremental.snapshot.chunk.size': '2',
  'snapshot.mode': 'no_data',
};

/** Where the stream happens to be when a chunk is sent. */
const CHUNK_POSITION = /"snapshot":"incremental".*?\]"/g;

const snapshot =
  (data, total, topic = 'p.public.t') =>
  async ({ database, contenders }) => {
    await database.query(`INSERT INTO signals VALUES ('s' || txid_current(), 'execute-snapshot', $1)`, [
      JSON.stringify(data),
    ]);
    await Promise.all(contenders.map((contender) => contender.awaitRecords(topic, total)));
  };

// Penstock writes no watermarks, but sends on those that Debezium writes into the shared signal table.
const scenario = (config, steps, more) => ({
  setup: SETUP,
  config: { ...CONFIG, ...config },
  steps: [`INSERT INTO signals VALUES ('first', 'log', '{"message": "a commit for sequence to name"}')`, ...steps],
  clocks: [CHUNK_POSITION],
  ...more,
});

test('incremental snapshots', (t) =>
  compare(
    t,
    scenario({}, [
      snapshot({ 'data-collections': ['public.t'] }, 4),
      snapshot(
        {
          'data-collections': ['public\\.[t]'],
          'additional-conditions': [{ 'data-collection': 'public.t', filter: 'id > 2' }],
        },
        6,
      ),
      `UPDATE t SET v = 'z' WHERE id = 1`,
    ]),
  ));

test('a blocking snapshot', (t) =>
  compare(
    t,
    scenario({}, [
      snapshot(
        {
          'data-collections': ['public.t'],
          type: 'blocking',
          'additional-conditions': [{ 'data-collection': 'public.t', filter: 'SELECT * FROM t ORDER BY id' }],
        },
        4,
      ),
    ]),
  ));

/** The notification that a snapshot was skipped has a random id. */
const WITHOUT_IDS = {
  transforms: 'key,value',
  predicates: 'notes',
  'predicates.notes.type': 'org.apache.kafka.connect.transforms.predicates.TopicNameMatches',
  'predicates.notes.pattern': 'notes',
  ...Object.fromEntries(
    ['Key', 'Value'].flatMap((side) => [
      [`transforms.${side.toLowerCase()}.type`, `org.apache.kafka.connect.transforms.ReplaceField$${side}`],
      [`transforms.${side.toLowerCase()}.exclude`, 'id'],
      [`transforms.${side.toLowerCase()}.predicate`, 'notes'],
    ]),
  ),
};

test('notifications', (t) =>
  compare(
    t,
    scenario(
      { 'notification.enabled.channels': 'sink', 'notification.sink.topic.name': 'notes', ...WITHOUT_IDS },
      [snapshot({ 'data-collections': ['public.t', 'public.empty'] }, 8, 'notes')],
      {
        clocks: [CHUNK_POSITION, /"timestamp":\d+/g],
        differences: [
          {
            why: 'Penstock does not count a table first',
            debezium: /"(chunk_index|total_rows|total_chunks)":"\d+",/g,
            penstock: '',
          },
          {
            why: 'With fewer members, a Java map has another order',
            debezium: /("last_processed_key":"\d+",)(.*"maximum_key":"\d+",)/g,
            penstock: '$2$1',
          },
        ],
      },
    ),
  ));
