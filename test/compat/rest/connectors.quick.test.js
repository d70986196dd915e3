import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DIFFERENCES } from './differences.js';
import { startPair } from './pair.js';

async function worker({ same, unrouted, differs }) {
  await same('GET /', 200, { view: (body) => ({ ...body, commit: typeof body.commit }) });
  await same('GET /health', 200);
  await same('GET /connectors', 200);
  await same('GET /connectors/', 200);
  await same('GET /connectors?expand=status', 200);
  await same('HEAD /connectors', 200);
  await same('OPTIONS /connectors', 200, { view: (text) => text.split(/, ?/).sort() });
  await unrouted('GET /nothing', 404);
  await unrouted('GET /Connectors', 404);
  await unrouted('DELETE /connectors', 405);
  await unrouted('GET /connectors/a/pause', 405);
  await unrouted('GET /connectors', 406, { headers: { accept: 'text/html' } });
  await same('GET /connectors', 200, { headers: { accept: 'text/html, */*;q=0.1' } });
  await unrouted('POST /connectors', 415, { body: '{}', headers: { 'content-type': 'text/plain' } });
  await unrouted('POST /connectors', 415, {
    body: '{}',
    headers: { 'content-type': 'application/x-www-form-urlencoded' },
  });
  await differs('GET /connectors/a%2Fb', DIFFERENCES.anyName, { jvm: 400, penstock: 404, message: /a\/b not found/ });
}

async function unknownConnector({ same }) {
  for (const path of ['', '/config', '/status', '/tasks', '/tasks/0/status', '/tasks/x/status', '/offsets']) {
    await same(`GET /connectors/nobody${path}`, 404);
  }
  for (const verb of ['pause', 'resume', 'stop']) await same(`PUT /connectors/nobody/${verb}`, 404);
  for (const path of ['restart', 'restart?includeTasks=true', 'tasks/0/restart']) {
    await same(`POST /connectors/nobody/${path}`, 404);
  }
  await same('DELETE /connectors/nobody', 404);
  await same('DELETE /connectors/nobody/offsets', 404);
  await same('PATCH /connectors/nobody/config', 404, { body: { a: 'b' } });
  await same('PATCH /connectors/nobody/offsets', 404, { body: { offsets: [{ partition: { a: 1 }, offset: null }] } });
  await same('GET /connectors/nobody/topics', 200);
  await same('PUT /connectors/nobody/topics/reset', 202);
}

async function badRequests({ same, reworded, differs, source }) {
  const mistake = (line, about, body, message) =>
    differs(line, DIFFERENCES.clientMistake, { about, body, message, jvm: 500, penstock: 400 });
  const create = (about, config, name = 'bad') => ({ about, body: { name, config } });
  await mistake('POST /connectors', 'malformed', '{"name":', /malformed at line 1/);
  await mistake('POST /connectors', 'no body', '', /Expected JSON/);
  await mistake('POST /connectors', 'a list', [], /must be a JSON object/);
  await mistake('POST /connectors', 'no config', { name: 'bad' }, /"config"/);
  await mistake('POST /connectors', 'a flat config', { name: 'bad', ...source() }, /Unrecognized field/);
  await mistake('POST /connectors', 'a state', { name: 'bad', config: source(), initial_state: 'X' }, /initial_state/);
  await mistake('PUT /connectors/bad/config', 'a wrapped config', { config: source() }, /Send the config alone/);
  await mistake('PUT /connectors/bad/config', 'a list as a value', source({ a: [] }), /comma-separated/);

  await same('POST /connectors', 400, create('no class', {}));
  const missing = /^Failed to find any class that implements Connector and which name matches Nothing\b/;
  await reworded('POST /connectors', 400, missing, create('an unknown class', { 'connector.class': 'Nothing' }));
  await same('POST /connectors', 400, create('two names', source({ name: 'other' })));
  await same('PUT /connectors/bad/config', 400, { about: 'two names', body: source({ name: 'other' }) });
  await same('POST /connectors', 400, create('an empty name', source(), ' '));
  await same('POST /connectors', 400, { about: 'no name', body: { config: source() } });
  await reworded(
    'POST /connectors',
    400,
    /may not contain control sequences/,
    create('a control character', source(), 'a\u0007b'),
  );
  await same('POST /connectors', 400, create('too few tasks', source({ 'tasks.max': 0 })));
  await reworded('POST /connectors', 400, /\nNull value can not be supplied/, create('a null', source({ a: null })));
  await same('POST /connectors/bad/tasks', 400, { about: 'unsigned', body: [] });
  await same('PUT /connectors/bad/fence', 400, { about: 'unsigned' });
  const forged = { 'x-connect-authorization': 'AAAA', 'x-connect-request-signature-algorithm': 'HmacSHA256' };
  await same('POST /connectors/bad/tasks', 403, { about: 'a wrong signature', body: [], headers: forged });
  await same('GET /connectors', 200, { about: 'nothing was created' });
}

async function running({ same, differs, settle, until, source }) {
  const body = { name: ' shop ', config: source({ 'tasks.max': 1, 'tombstones.on.delete': false, _comment: 'é€' }) };
  await same('POST /connectors', 201, { body });
  await settle('shop', 'RUNNING', 'RUNNING');
  await same('POST /connectors', 409, { body });
  for (const query of [
    '',
    '?expand=info',
    '?expand=status',
    '?expand=status&expand=info',
    '?expand=info&expand=status',
    '?expand=info,status',
  ]) {
    await same(`GET /connectors${query}`, 200);
  }
  for (const path of ['', '/', '/config', '/status', '/tasks', '/tasks/0/status']) {
    await same(`GET /connectors/shop${path}`, 200);
  }
  await same('GET /connectors/shop/tasks/1/status', 404);
  await same('GET /connectors/shop/tasks/-1/status', 404);
  await same('POST /connectors/shop/tasks/1/restart', 404);
  await same('POST /connectors/shop/tasks/-1/restart', 404);
  await differs('GET /connectors/shop/tasks-config', DIFFERENCES.olderRoute, { jvm: 404, penstock: 200 });

  await until('GET /connectors/shop/topics', ({ shop }) => shop.topics.length > 0);
  await same('GET /connectors/shop/topics', 200);
  await same('DELETE /connectors/shop/offsets', 400, { about: 'not stopped' });

  await same('PUT /connectors/shop/pause', 202);
  await settle('shop', 'PAUSED', 'PAUSED');
  await same('GET /connectors/shop/status', 200, { about: 'paused' });
  await same('PUT /connectors/shop/resume', 202);
  await settle('shop', 'RUNNING', 'RUNNING');
  await same('POST /connectors/shop/restart?includeTasks=true&onlyFailed=true', 202);
  await same('POST /connectors/shop/restart', 204);
  await settle('shop', 'RUNNING', 'RUNNING');
  await same('POST /connectors/shop/restart?includeTasks=True', 202);
  await same('PUT /connectors/shop/stop', 204);
  await settle('shop', 'STOPPED');
  for (const path of ['', '/status', '/tasks']) await same(`GET /connectors/shop${path}`, 200, { about: 'stopped' });
  await same('PUT /connectors/shop/topics/reset', 202);
  await until('GET /connectors/shop/topics', ({ shop }) => shop.topics.length === 0);
}

async function stopped({ same, differs, settle, until, source }) {
  const offsets = '/connectors/shop/offsets';
  const partition = '{"server":"the_database"}';
  const alter = (offset) => `{"offsets":[{"partition":${partition},"offset":${offset}}]}`;
  await same(`DELETE ${offsets}`, 200);
  await same(`GET ${offsets}`, 200, { about: 'after a reset' });
  await same(`PATCH ${offsets}`, 200, { body: alter('{"lsn":9007199254740993}') });
  await same(`GET ${offsets}`, 200, { about: 'an int64', view: (_body, { text }) => text });
  await same(`PATCH ${offsets}`, 200, { about: 'a null offset', body: alter('null') });
  await same(`GET ${offsets}`, 200, { about: 'after a null offset' });
  await same(`PATCH ${offsets}`, 400, { about: 'an empty list', body: { offsets: [] } });
  await same(`PATCH ${offsets}`, 400, { about: 'no list', body: {} });
  const nested = { about: 'a nested value', body: alter('{"lsn":{}}'), jvm: 500, penstock: 400 };
  await differs(`PATCH ${offsets}`, DIFFERENCES.clientMistake, nested);

  const spellings = '{"a":1.0,"b":1e3,"c":9007199254740993,"d":true,"e":"first","e":"last","_comment":null}';
  await same('PATCH /connectors/shop/config', 200, { body: spellings });
  await same('PATCH /connectors/shop/config', 400, { about: 'invalid', body: { 'tasks.max': 0 } });
  await same('PUT /connectors/shop/config', 200, { body: source({ 'connector.class': 'PostgresConnector' }) });
  await same('DELETE /connectors/shop', 204);
  await until('GET /connectors', (names) => names.length === 0);

  const name = 'a b+é';
  await same('POST /connectors', 201, { body: { name, config: source(), initial_state: 'paused' } });
  await settle(name, 'PAUSED');
  await same(`GET /connectors/${encodeURIComponent(name)}/status`, 200);
  await same(`DELETE /connectors/${encodeURIComponent(name)}`, 204);
}

async function failing({ same, settle, source }) {
  const type = 'org.apache.kafka.connect.transforms.ExtractField$Value';
  const extract = { transforms: 't', 'transforms.t.type': type, 'transforms.t.field': 'missing' };
  await same('PUT /connectors/broken/config', 201, { body: source(extract) });
  await settle('broken', 'RUNNING', 'FAILED');
  const view = (status) => {
    const tasks = status.tasks.map((task) => {
      assert.match(task.trace, /^[\w.]+: .*Unknown field: missing/s);
      return { ...task, trace: 'names the field' };
    });
    return { ...status, tasks };
  };
  await same('GET /connectors/broken/status', 200, { view });
  await same('POST /connectors/broken/restart?includeTasks=true&onlyFailed=true', 202, { view });
}

async function loggers({ same }) {
  const view = (body) => ({ ...body, last_modified: body.last_modified && typeof body.last_modified });
  await same('GET /admin/loggers/made.up', 404);
  await same('PUT /admin/loggers/made.up.child', 200, { body: { level: 'error' } });
  await same('PUT /admin/loggers/made.up', 200, { body: { level: 'Debug' } });
  await same('GET /admin/loggers/made.up.child', 200, { view });
  await same('PUT /admin/loggers/made.up?scope=other', 200, { body: { level: 'TRACE' } });
  await same('GET /admin/loggers', 200, { view: (all) => [Object.keys(all.root), view(all['made.up'])] });
  await same('PUT /admin/loggers/made.up?scope=cluster', 204, { body: { level: 'WARN' } });
  await same('PUT /admin/loggers/made.up', 404, { body: { level: 'LOUD' } });
  await same('PUT /admin/loggers/made.up', 400, { body: {} });
}

test('the JVM and Penstock give the same replies through the life of a connector', async (t) => {
  const pair = await startPair(t);
  for (const part of [worker, unknownConnector, badRequests, loggers, running, stopped, failing]) await part(pair);
});
