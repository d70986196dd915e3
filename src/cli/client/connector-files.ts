import { extname } from 'node:path';
import { ConnectError } from '../../api/index.js';
import type { CreateRequest } from '../../rest/bodies.js';
import { isJsonObject } from '../../storage/json.js';
import { parseConnector, parseFile, readConnectorFile } from '../config-files.js';

interface StrimziConnector {
  readonly metadata?: { readonly name?: string };
  readonly spec?: {
    readonly class?: string;
    readonly tasksMax?: string;
    readonly state?: string;
    readonly pause?: string;
    readonly config?: object;
  };
}

function fromStrimzi({ metadata, spec = {} }: StrimziConnector): object {
  const config = { 'connector.class': spec.class, 'tasks.max': spec.tasksMax, ...spec.config };
  return { name: metadata?.name, config, initial_state: spec.state ?? (spec.pause === 'true' ? 'paused' : undefined) };
}

async function readYaml(path: string): Promise<CreateRequest[]> {
  const { parseAllDocuments } = await import('yaml');
  return parseFile(path, (bytes) => {
    // With this schema every value keeps its spelling: 010, 1.0 and no are text.
    const documents = parseAllDocuments(new TextDecoder('utf-8', { fatal: true }).decode(bytes), {
      schema: 'failsafe',
    });
    const connectors = documents.flatMap((document) => {
      // The parser's message quotes the line, which may hold a password.
      const [problem] = [...document.errors, ...document.warnings];
      const { line, col } = problem?.linePos?.[0] ?? {};
      if (problem) throw new ConnectError(`the YAML is malformed at line ${line}, column ${col} (${problem.code})`);
      const content: unknown = document.toJS();
      if (!content) return [];
      const connector = isJsonObject(content) && content.kind === 'KafkaConnector' ? fromStrimzi(content) : content;
      if (!isJsonObject(connector)) throw new ConnectError('a connector must be a map of settings');
      return parseConnector(path, Buffer.from(JSON.stringify(connector)));
    });
    if (connectors.length === 0) throw new ConnectError('it holds no connector');
    return connectors;
  });
}

export async function readConnectors(paths: readonly string[]): Promise<CreateRequest[]> {
  const read = (path: string) => (/^\.ya?ml$/i.test(extname(path)) ? readYaml(path) : readConnectorFile(path));
  const connectors = (await Promise.all(paths.map(read))).flat();
  const twice = connectors.find(({ name }, index) => connectors.findIndex((other) => other.name === name) < index);
  if (twice) throw new ConnectError(`Two connectors are named ${twice.name}. Give each a name of its own.`);
  return connectors;
}
