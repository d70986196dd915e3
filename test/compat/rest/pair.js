import assert from 'node:assert/strict';
import { startJvmWorker, startPenstock } from '#scripts/stack/index.js';
import { createDatabase, eventually } from '../../support/servers.js';
import { newCluster, postgresSource } from '../../support/workers.js';
import { DIFFERENCES } from './differences.js';

// Each worker has a database and an address of its own. Requests and replies name them by these placeholders.
export const DATABASE = 'the_database';
const WORKER = 'the-worker';

const HEADERS = ['content-type', 'location'];

async function startSide(t, start, settings) {
  const worker = await newCluster(t, settings).startWorker({}, start);
  const database = await createDatabase(t);
  await database.query('CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)');
  const send = async (method, path, { body, headers } = {}) => {
    const text = body === undefined || typeof body === 'string' ? body : JSON.stringify(body);
    const response = await fetch(worker.url + path, {
      method,
      headers: { ...(text === undefined ? {} : { 'content-type': 'application/json' }), ...headers },
      body: text?.replaceAll(DATABASE, database.name),
    });
    const neutral = (own) => own?.replaceAll(database.name, DATABASE).replaceAll(worker.id, WORKER);
    const reply = neutral(await response.text());
    return {
      status: response.status,
      ...Object.fromEntries(HEADERS.map((name) => [name, neutral(response.headers.get(name))])),
      allow: response.headers.get('allow')?.split(/, ?/).sort(),
      body: reply && response.headers.get('content-type')?.includes('json') ? JSON.parse(reply) : reply,
      text: reply,
    };
  };
  return { ...worker, database, send };
}

const sortKeys = (map) => Object.fromEntries(Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1)));

/** As text, so that the order of fields counts. A config is a Java HashMap, and has no order. */
function render({ text, ...reply }) {
  const isConfig = (value) => typeof value?.['connector.class'] === 'string';
  return JSON.stringify(reply, (_key, value) => (isConfig(value) ? sortKeys(value) : value), 1);
}

function assertError(reply, status, pattern) {
  assert.equal(reply.status, status, reply.text);
  assert.equal(reply['content-type'], 'application/json');
  assert.deepEqual(Object.keys(reply.body), ['error_code', 'message']);
  assert.equal(reply.body.error_code, status);
  if (pattern) assert.match(reply.body.message, pattern);
}

/**
 * A JVM worker and Penstock, each a cluster of its own. A request is `'METHOD /path'`, with `body` and `headers` among
 * the options. Each comparison is a subtest of `t`.
 */
export async function startPair(t, settings = {}) {
  const sides = await Promise.all([startJvmWorker, startPenstock].map((start) => startSide(t, start, settings)));
  const send = (line, options) => Promise.all(sides.map((side) => side.send(...line.split(' '), options)));
  // The JVM answers some reads from a view that lags its last write, so a read may be repeated.
  const patient = (line, check) => (line.startsWith('GET ') ? () => eventually(check, { timeoutMs: 10_000 }) : check);
  const subtest = (line, { about }, check) => t.test(about ? `${line}: ${about}` : line, patient(line, check));

  return {
    sides,
    send,
    source: (overrides) =>
      postgresSource(
        { name: DATABASE, config: { ...sides[0].database.config, 'database.dbname': DATABASE } },
        overrides,
      ),

    /** Both give this status and the same reply. `view` takes out of a body what cannot be the same. */
    same: (line, status, options = {}) =>
      subtest(line, options, async () => {
        const { view = (body) => body } = options;
        const [jvm, penstock] = await send(line, options);
        assert.equal(jvm.status, status, `The JVM answered ${jvm.text}`);
        assert.equal(penstock.status, status, `Penstock answered ${penstock.text}`);
        const [expected, actual] = [jvm, penstock].map((reply) => render({ ...reply, body: view(reply.body, reply) }));
        assert.equal(actual, expected);
      }),

    /** Both give an error with this status, whose messages differ but have `shared` in common. */
    reworded: (line, status, shared, options = {}) =>
      subtest(line, options, async () => {
        const [jvm, penstock] = await send(line, options);
        for (const reply of [jvm, penstock]) assertError(reply, status, shared);
        assert.notEqual(penstock.body.message, jvm.body.message, 'The replies agree: use same()');
      }),

    /** Both give this error, but the JVM, which reached no route, sends no Content-Type and no Allow. */
    unrouted: (line, status, options = {}) =>
      subtest(line, { about: DIFFERENCES.labelledErrors }, async () => {
        const [jvm, penstock] = await send(line, options);
        assertError(penstock, status);
        assert.deepEqual([jvm.status, jvm.text, jvm['content-type']], [status, penstock.text, undefined]);
      }),

    /** The statuses differ, for the declared reason. */
    differs: (line, reason, { jvm: jvmStatus, penstock: status, message, ...options }) =>
      subtest(line, { about: [options.about, reason].filter(Boolean).join('; ') }, async () => {
        const [jvm, penstock] = await send(line, options);
        assert.equal(jvm.status, jvmStatus, `The JVM answered ${jvm.text}`);
        if (status >= 400) assertError(penstock, status, message);
        else assert.equal(penstock.status, status, penstock.text);
      }),

    /** Both answer 200, and `view` shows how the bodies differ for the declared reason. */
    bodiesDiffer: (line, reason, { view, jvm, penstock, ...options }) =>
      subtest(line, { about: [options.about, reason].filter(Boolean).join('; ') }, async () => {
        const replies = await send(line, options);
        for (const reply of replies) assert.equal(reply.status, 200, reply.text);
        assert.deepEqual(
          replies.map(({ body }) => view(body)),
          [jvm, penstock],
        );
      }),

    /** Waits until `check` accepts the body of both replies. */
    until: (line, check) =>
      eventually(async () => {
        for (const reply of await send(line)) {
          assert.equal(reply.status, 200, reply.text);
          assert.ok(check(reply.body), reply.text);
        }
      }),

    /** Waits for these states of a connector and its tasks, and for the JVM's rebalance to end. */
    async settle(name, ...states) {
      for (const side of sides) {
        await side.awaitStates(name, ...states);
        await eventually(async () => {
          const tasks = await side.expect(200, 'GET', `/connectors/${encodeURIComponent(name)}/tasks`);
          assert.equal(tasks.length, states.length - 1);
        });
      }
    },
  };
}
