import { PlainStruct, schemas } from 'penstock/api';
import { plugins } from '#src/transforms/manifest.js';

/** Takes a full class name, or the simple name of one of Kafka's. */
export const load = (name) =>
  plugins.find(({ className }) => [name, `org.apache.kafka.connect.transforms.${name}`].includes(className)).load();

/** `logged` receives each line of the log as "level: message". */
export async function create(name, config = {}, logged = []) {
  const levels = ['debug', 'info', 'warn', 'error'].map((level) => [level, (text) => logged.push(`${level}: ${text}`)]);
  return (await load(name)).create(config, { log: Object.fromEntries(levels) });
}

export const problems = async (name, config) => (await load(name)).settings.check(config, 'transforms.t.');

export const record = (members) => ({
  topic: 'topic',
  partition: 3,
  timestamp: 5,
  keySchema: null,
  key: 'key',
  valueSchema: null,
  value: 'value',
  headers: [{ key: 'h', schema: null, value: null }],
  ...members,
});

/** A struct from `{ name: [schema, value] }`. */
export function structOf(columns, traits) {
  const fields = Object.entries(columns).map(([name, [schema]]) => ({ name, schema }));
  return new PlainStruct(
    schemas.struct(fields, traits),
    Object.values(columns).map(([, value]) => value),
  );
}

export const holding = (struct) => record({ valueSchema: struct.schema, value: struct });
