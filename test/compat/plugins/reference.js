import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Decimal, Float, LogicalName, Struct } from 'penstock/api';
import { debeziumPluginPath, runJava } from '#scripts/stack/index.js';

const SOURCE = fileURLToPath(new URL('Reference.java', import.meta.url));
const MILLIS_PER_UNIT = new Map([
  [LogicalName.date, 86_400_000n],
  [LogicalName.time, 1n],
  [LogicalName.timestamp, 1n],
]);

const float = (bits, value) => [`float${bits}`, String(new BigInt64Array(Float64Array.of(value).buffer)[0])];

function wireNumber(schema, value) {
  if (MILLIS_PER_UNIT.has(schema?.name)) return ['date', String(BigInt(value) * MILLIS_PER_UNIT.get(schema.name))];
  if (schema)
    return schema.type.startsWith('float') ? float(schema.type.slice(5), value) : [schema.type, String(value)];
  const isWhole = typeof value === 'bigint' || (Number.isInteger(value) && Math.abs(value) < 2 ** 63);
  return isWhole ? ['int64', String(BigInt(value))] : float(64, value);
}

function wireValue(schema, value) {
  if (value === null) return null;
  if (typeof value === 'string' || typeof value === 'boolean') return [typeof value, value];
  if (typeof value !== 'object') return wireNumber(schema, value);
  if (value instanceof Float) return float(value.bits, value.value);
  if (value instanceof Decimal) return ['decimal', String(value.unscaled), value.scale];
  if (value instanceof Uint8Array) return ['bytes', Buffer.from(value).toString('base64')];
  if (value instanceof Struct)
    return ['struct', schema.fields.map((field, at) => wireValue(field.schema, value.at(at)))];
  if (Array.isArray(value)) return ['array', value.map((item) => wireValue(schema?.items, item))];
  return ['map', [...value].map(([key, item]) => [wireValue(schema?.keys, key), wireValue(schema?.values, item)])];
}

function wireSchema(schema) {
  return (
    schema && {
      ...schema,
      parameters: [...(schema.parameters ?? [])],
      defaultValue: schema.defaultValue === undefined ? undefined : wireValue(schema, schema.defaultValue),
      items: wireSchema(schema.items),
      keys: wireSchema(schema.keys),
      values: wireSchema(schema.values),
      fields: schema.fields?.map(({ name, schema }) => ({ name, schema: wireSchema(schema) })),
    }
  );
}

const wire = ({ schema, value = null, ...rest }) => ({
  ...rest,
  schema: wireSchema(schema),
  value: wireValue(schema, value),
});

export const questionText = ({ keySchema, key = null, headers, ...rest }) =>
  JSON.stringify({
    ...wire(rest),
    keySchema: wireSchema(keySchema),
    key: wireValue(keySchema, key),
    headers: headers?.map(wire),
  });

/** The JVM's answers, in order, from one run. An exception comes back as `{ error }`. */
export async function askJava(questions) {
  const directory = await mkdtemp(join(tmpdir(), 'penstock-reference-'));
  const [input, output] = [join(directory, 'questions'), join(directory, 'answers')];
  try {
    await writeFile(
      input,
      questions.map((question) => `${questionText(question)}\n`),
    );
    await runJava(SOURCE, [input, output], { classPath: [join(await debeziumPluginPath(), 'lib', '*')] });
    const lines = (await readFile(output, 'utf8')).trimEnd().split('\n');
    return lines.map((line) => JSON.parse(line));
  } finally {
    await rm(directory, { recursive: true });
  }
}
