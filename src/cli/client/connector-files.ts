import { ConnectError } from '../../api/index.js';
import type { CreateRequest } from '../../rest/bodies.js';
import { readConnectorFile } from '../config-files.js';

export async function readConnectors(paths: readonly string[]): Promise<CreateRequest[]> {
  const connectors = (await Promise.all(paths.map((path) => readConnectorFile(path)))).flat();
  const twice = connectors.find(({ name }, index) => connectors.findIndex((other) => other.name === name) < index);
  if (twice) throw new ConnectError(`Two connectors are named ${twice.name}. Give each a name of its own.`);
  return connectors;
}
