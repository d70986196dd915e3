import assert from 'node:assert/strict';
import { request as overHttp } from 'node:http';
import { request as overHttps } from 'node:https';
import { text } from 'node:stream/consumers';
import { writeProperties } from '#scripts/stack/index.js';
import { eventually } from '../support/servers.js';
import { ANY_FILE, runPenstock, scratchFiles } from '../support/workers.js';

/** Unlike `startPenstock`, it makes no call that a secured worker would refuse. `started` gives the advertised URL. */
export async function launch(t, properties, env = {}) {
  const file = scratchFiles(t)('worker.properties');
  await writeProperties(file, { ...ANY_FILE, ...properties });
  const { ended, output } = runPenstock(t, ['worker', file], env);
  const log = () => output.stdout + output.stderr;
  const started = async () => {
    await eventually(() => assert.match(log(), /is running at|^penstock: /m));
    return /is running at (https?:[\w/.:]+)\//.exec(log())?.[1] ?? assert.fail(log());
  };
  return { ended, log, started };
}

/** The other options are Node's own, such as `auth`, `ca` and `key`. */
export async function call(url, method, path, { body, headers, ...options } = {}) {
  const all = { ...(body && { 'content-type': 'application/json' }), ...headers };
  const reply = await new Promise((resolve, reject) => {
    (url.startsWith('https') ? overHttps : overHttp)(
      url + path,
      { method, headers: all, agent: false, ...options },
      resolve,
    )
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
  const content = await text(reply);
  const isJson = content !== '' && reply.headers['content-type'] === 'application/json';
  return { status: reply.statusCode, headers: reply.headers, text: content, body: isJson ? JSON.parse(content) : null };
}

export const prefixed = (prefix, config) =>
  Object.fromEntries(Object.entries(config).map(([key, value]) => [prefix + key, value]));
