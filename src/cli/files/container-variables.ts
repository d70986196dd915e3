import type { Config } from '../../api/index.js';
import { parsePropertiesText } from '../../java/properties.js';
import { commonError } from '../../support/error-codes.js';

type Variables = Readonly<Record<string, string | undefined>>;

const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';

/** Debezium's image reads these without a prefix, and they win over their `CONNECT_` namesakes. */
const DEBEZIUM_VARIABLES: Config = {
  BOOTSTRAP_SERVERS: 'bootstrap.servers',
  GROUP_ID: 'group.id',
  CONFIG_STORAGE_TOPIC: 'config.storage.topic',
  OFFSET_STORAGE_TOPIC: 'offset.storage.topic',
  STATUS_STORAGE_TOPIC: 'status.storage.topic',
  KEY_CONVERTER: 'key.converter',
  VALUE_CONVERTER: 'value.converter',
  ADVERTISED_HOST_NAME: 'rest.advertised.host.name',
  ADVERTISED_PORT: 'rest.advertised.port',
  REST_HOST_NAME: 'rest.host.name',
  REST_PORT: 'rest.port',
  OFFSET_FLUSH_INTERVAL_MS: 'offset.flush.interval.ms',
  OFFSET_FLUSH_TIMEOUT_MS: 'offset.flush.timeout.ms',
  SHUTDOWN_TIMEOUT: 'task.shutdown.graceful.timeout.ms',
};

/** What that image implies, partly by way of Kafka's sample properties file. */
const DEBEZIUM_DEFAULTS: Config = {
  'group.id': '1',
  'key.converter': JSON_CONVERTER,
  'value.converter': JSON_CONVERTER,
  'config.storage.replication.factor': '1',
  'offset.storage.replication.factor': '1',
  'status.storage.replication.factor': '1',
  'task.shutdown.graceful.timeout.ms': '10000',
};

const SEPARATORS: Config = { ___: '-', __: '_', _: '.' };

/** Both images paste values into a properties file, so backslashes are escapes, and compose files rely on it. */
function asPropertyValue(name: string, text: string): string {
  try {
    return parsePropertiesText(`value=${text}`).value ?? '';
  } catch {
    throw commonError.INVALID_SETTING(
      `${name} has a \\u without four hex digits after it. Write \\\\ for a backslash.`,
    );
  }
}

/** A worker's properties from the variables of Confluent's or Debezium's container image. */
export function configFromEnvironment(variables: Variables): Config {
  const prefixed: [string, string][] = [];
  const unprefixed: [string, string][] = [];
  for (const [name, text] of Object.entries(variables)) {
    if (text === undefined) continue;
    const key = Object.hasOwn(DEBEZIUM_VARIABLES, name) ? DEBEZIUM_VARIABLES[name] : undefined;
    if (key !== undefined && text !== '') unprefixed.push([key, asPropertyValue(name, text)]);
    if (name.startsWith('CONNECT_')) {
      const words = name.slice('CONNECT_'.length).toLowerCase();
      prefixed.push([words.replace(/_{1,3}/g, (run) => SEPARATORS[run] ?? run), asPropertyValue(name, text)]);
    }
  }
  // Names as plain as GROUP_ID may be there for other reasons, so they count only beside Debezium's required ones.
  const isDebezium = variables.BOOTSTRAP_SERVERS !== undefined || variables.CONFIG_STORAGE_TOPIC !== undefined;
  const config = Object.fromEntries(prefixed);
  return isDebezium ? { ...DEBEZIUM_DEFAULTS, ...config, ...Object.fromEntries(unprefixed) } : config;
}

/** Logger names and levels from the same images' variables, `root` first. */
export function logLevelsFromEnvironment(variables: Variables): [logger: string, level: string][] {
  const root = variables.CONNECT_LOG4J_ROOT_LOGLEVEL ?? variables.LOG_LEVEL;
  const pairs = [...(root ? [`root=${root}`] : []), ...(variables.CONNECT_LOG4J_LOGGERS?.split(',') ?? [])];
  return pairs.map((pair) => {
    const [logger = '', level = ''] = pair.split('=');
    return [logger.trim(), level];
  });
}

/** The value is in double quotes, in single quotes or bare. Only quotes let it span lines or have a comment after it. */
const ASSIGNMENT =
  /^[^\S\n]*(?:export[ \t]+)?(\w+)[^\S\n]*=[^\S\n]*(?:(?:"((?:\\[\s\S]|[^"\\])*)"|'([^']*)')[ \t]*(?:#.*)?$|(.*))/gm;

/** Docker's `--env-file`, with the quotes that Compose allows. Node 20's `parseEnv` loses the line after one of blanks. */
export function configFromVariablesFile(text: string): Config {
  const assignments = [...text.replace(/\r\n?/g, '\n').matchAll(ASSIGNMENT)];
  const configOf = (cut: (bare: string) => string): Config =>
    configFromEnvironment(
      Object.fromEntries(
        assignments.map(([, name, double, single, bare = '']) => [name, double ?? single ?? cut(bare).trim()]),
      ),
    );
  const forDocker = configOf((bare) => bare);
  const forCompose = configOf((bare) => bare.replace(/\s#.*/, ''));
  const disputed = Object.keys(forDocker).find((key) => forDocker[key] !== forCompose[key]);
  if (disputed === undefined) return forDocker;
  throw commonError.UNREADABLE_FILE(
    `the value of ${disputed} has a #, which starts a comment for Compose and not for Docker. ` +
      'Put the comment on a line of its own, or the value in quotes.',
  );
}
