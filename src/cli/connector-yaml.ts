import { type Document, parseAllDocuments } from 'yaml';
import { ConnectError } from '../api/index.js';
import { isJsonObject, type JsonObject } from '../storage/json.js';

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

function fromStrimzi({ metadata, spec }: StrimziConnector): JsonObject {
  const given = Object.entries({ 'connector.class': spec?.class, 'tasks.max': spec?.tasksMax, ...spec?.config });
  return {
    name: metadata?.name,
    config: Object.fromEntries(given.filter(([, value]) => value !== undefined)),
    initial_state: spec?.state ?? (/^(true|yes|on)$/i.test(spec?.pause ?? '') ? 'paused' : undefined),
  };
}

/** The parser's own messages quote the text, which may hold a password. */
function contentOf(document: Document): unknown {
  const [problem] = [...document.errors, ...document.warnings];
  const { line, col } = problem?.linePos?.[0] ?? {};
  if (problem) {
    const cause = problem.code.toLowerCase().replaceAll('_', ' ');
    throw new ConnectError(`the YAML is malformed at line ${line}, column ${col} (${cause})`);
  }
  try {
    return document.toJS();
  } catch {
    throw new ConnectError('the YAML has an alias that cannot be resolved. Put a value that starts with * in quotes.');
  }
}

/** Each document is a connector as in JSON, or Strimzi's KafkaConnector. */
export function connectorsInYaml(text: string, warn: (message: string) => void): JsonObject[] {
  // With this schema every value keeps its spelling: 010, 1.0 and no are text.
  const documents = parseAllDocuments(text.replace(/\r\n?/g, '\n'), { schema: 'failsafe', merge: true });
  const connectors = documents.map(contentOf).flatMap((content): JsonObject[] => {
    if (!content) return [];
    if (!isJsonObject(content)) throw new ConnectError('a connector must be a map of settings');
    if (String(content.kind).toLowerCase() === 'kafkaconnector') return [fromStrimzi(content)];
    if (content.kind === undefined || content.apiVersion === undefined) return [content];
    warn(`A resource of kind ${content.kind} is passed over, since it is not a KafkaConnector.`);
    return [];
  });
  if (connectors.length === 0) throw new ConnectError('it holds no connector');
  return connectors;
}
