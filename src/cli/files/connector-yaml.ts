import { type Document, parseAllDocuments } from 'yaml';
import { commonError } from '../../support/error-codes.js';
import { isJsonObject, type JsonObject } from '../../support/json.js';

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

const unreadable = (reason: string): Error => commonError.UNREADABLE_FILE(reason);

function causeOf(code: string, line = ''): string {
  if (line.startsWith('```')) return 'a code fence';
  return line.includes('\u00a0') ? 'a no-break space' : code.toLowerCase().replaceAll('_', ' ');
}

/** The parser's own messages quote the text, which may hold a password. */
function contentOf(document: Document, lines: readonly string[]): unknown {
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) {
    const { line = 1, col = 1 } = problem.linePos?.[0] ?? {};
    throw unreadable(
      `the YAML is malformed at line ${line}, column ${col} (${causeOf(problem.code, lines[line - 1])})`,
    );
  }
  try {
    return document.toJS();
  } catch {
    throw unreadable('the YAML has an alias that cannot be resolved. Put a value that starts with * in quotes.');
  }
}

/** Each document is a connector as in JSON, or Strimzi's KafkaConnector. `mayHaveNone` allows a file of other resources. */
export function connectorsInYaml(text: string, warn: (message: string) => void, mayHaveNone: boolean): JsonObject[] {
  const lines = text.split(/\r\n?|\n/);
  // With this schema every value keeps its spelling: 010, 1.0 and no are text.
  const documents = parseAllDocuments(lines.join('\n'), { schema: 'failsafe', merge: true });
  const contents = documents.map((document) => contentOf(document, lines));
  const connectors = contents.flatMap((content): JsonObject[] => {
    if (!content) return [];
    if (!isJsonObject(content)) throw unreadable('a connector must be a map of settings');
    if (String(content.kind).toLowerCase() === 'kafkaconnector') return [fromStrimzi(content)];
    if (content.kind === undefined || content.apiVersion === undefined) return [content];
    warn(`A resource of kind ${content.kind} is passed over, since it is not a KafkaConnector.`);
    return [];
  });
  if (connectors.length === 0 && !(mayHaveNone && contents.some(Boolean)))
    throw unreadable("it holds neither a connector's settings nor a resource of kind KafkaConnector");
  return connectors;
}
