import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { compilePlugins, javaEnvironment, startPenstock, workerProperties } from '#scripts/stack/index.js';
import { kafkaBootstrap, uniqueName } from '../support/servers.js';
import { ANY_FILE, restClient } from '../support/workers.js';

/** A `plugin.path` with the transforms, converters and provider in the folder `steps`. */
export const stepPlugins = () => compilePlugins(fileURLToPath(new URL('steps', import.meta.url)));

/** A worker that can run Java plugins. The caller kills it. */
export async function startJavaWorker(overrides) {
  const properties = await workerProperties({
    bootstrap: kafkaBootstrap(),
    group: uniqueName('group'),
    'plugin.path': await stepPlugins(),
    'penstock.java.options': '-XX:TieredStopAtLevel=1',
    ...ANY_FILE,
    ...overrides,
  });
  const worker = await startPenstock(properties, { env: await javaEnvironment() });
  return { ...worker, ...restClient(worker.url) };
}

/** The worker's child processes, which are its JVMs. */
export function hostsOf({ pid }) {
  const children = readdirSync(`/proc/${pid}/task`).map((id) =>
    readFileSync(`/proc/${pid}/task/${id}/children`, 'utf8'),
  );
  return children.join(' ').split(' ').filter(Boolean).map(Number);
}

/** Config keys for a list of transforms, each given as its own keys. */
export function transforms(...list) {
  const keys = list.flatMap((own, index) =>
    Object.entries(own).map(([key, value]) => [`transforms.t${index}.${key}`, value]),
  );
  return { transforms: list.map((_, index) => `t${index}`).join(','), ...Object.fromEntries(keys) };
}

export const append = (text, more) => ({ type: 'example.Append', text, ...more });
