// Compares a topic's records with a table's rows, with none of Penstock's decoding.
import type { KafkaRecord } from '../topic-reader.js';
import type { ValueKind } from './column-types.js';
import type { ComparedTable, PollingScenario } from './scenario.js';
import type { SqlClient } from './servers.js';

interface FieldSchema {
  readonly field: string;
  readonly type: string;
  readonly name?: string;
  readonly parameters?: { readonly scale: string };
}

interface Envelope {
  readonly schema: { readonly fields: readonly FieldSchema[] };
  readonly payload: Readonly<Record<string, string | boolean | null>>;
}

type Selector = (column: string) => string;

const POSTGRES_TEXT: Partial<Record<ValueKind, Selector>> = {
  number: (column) => `translate(${column}::text, '$,', '')`,
  float: (column) => `${column}::float8`,
  text: (column) =>
    `CASE WHEN pg_typeof(${column}) = 'bool'::regtype THEN ${column}::text WHEN ${column} IS NOT NULL THEN concat(${column}) END`,
  bytes: (column) => `encode(${column}, 'hex')`,
  date: (column) => `${column} - date '1970-01-01'`,
  timestamp: (column) => `trunc(extract(epoch FROM ${column}) * 1000000)`,
};

const MYSQL_TEXT: Partial<Record<ValueKind, Selector>> = {
  // A FLOAT's own text has only six digits.
  float: (column) => `CAST(${column} AS DOUBLE)`,
  double: (column) => `CAST(${column} AS DOUBLE)`,
  bytes: (column) => `LOWER(HEX(${column}))`,
  bits: (column) => `BIN(${column} + 0)`,
  date: (column) => `DATEDIFF(${column}, '1970-01-01')`,
  year: (column) => `DATEDIFF(MAKEDATE(${column}, 1), '1970-01-01')`,
  timestamp: (column) => `TIMESTAMPDIFF(MICROSECOND, '1970-01-01', ${column})`,
};

/** Numbers become their text, which keeps every digit. */
const parse = (json: string): Envelope =>
  JSON.parse(json.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, (token) => (token[0] === '"' ? token : `"${token}"`)));

/** As digits and a power of ten, with no zeros at either end. */
function exactNumber(text: string): string {
  const [, sign, whole = '', fraction = '', exponent = '0'] = /^(-?)(\d*)\.?(\d*)(?:e([+-]?\d+))?$/i.exec(text) ?? [];
  const digits = (whole + fraction).replace(/0+$/, '');
  return /[1-9]/.test(digits)
    ? `${sign}${digits.replace(/^0+/, '')}e${Number(exponent) + whole.length - digits.length}`
    : '0';
}

function sourceValue(kind: ValueKind, text: string): string {
  if (kind === 'number') return exactNumber(text);
  if (kind === 'float' || kind === 'double') return String(Number(text));
  if (kind === 'bits') return String(BigInt(`0b${text}`));
  if (kind !== 'time') return text;
  const [hours, minutes, seconds, fraction = ''] = text.replace('-', '').split(/[:.]/);
  const micros =
    ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1e6 + Number(fraction.padEnd(6, '0'));
  return String(text.startsWith('-') ? -micros : micros);
}

function recordValue(kind: ValueKind, { type, name = '', parameters }: FieldSchema, text: string): string {
  const hex = Buffer.from(text, 'base64').toString('hex');
  if (name.endsWith('Decimal'))
    return exactNumber(`${BigInt.asIntN(4 * hex.length, BigInt(`0x${hex}`))}e${-Number(parameters?.scale)}`);
  if (kind === 'number') return exactNumber(text);
  if (kind === 'float' || kind === 'double') return String(type === 'float' ? Math.fround(Number(text)) : Number(text));
  if (kind === 'time' || kind === 'timestamp') return String(BigInt(text) * (name.includes('Micro') ? 1n : 1000n));
  if (type !== 'bytes') return text;
  return kind === 'bits' ? String(BigInt(`0x${hex}`)) : hex;
}

/** What a consumer of one topic knows. */
export class Replay {
  /** The last record of each uid. */
  private readonly rows = new Map<string, Envelope>();
  /** The uid of each key that has not been deleted. */
  private readonly uidsByKey = new Map<string, string>();
  private readonly versions = new Set<string>();
  private repeated: string | undefined;
  private seen = 0;

  constructor(private readonly scenario: PollingScenario) {}

  /** Takes all the topic's records so far. */
  update(records: readonly KafkaRecord[]): void {
    for (const { key, value, aborted } of records.slice(this.seen)) {
      if (aborted) continue;
      const keyText = key && JSON.stringify(parse(key).payload);
      if (value === null) {
        this.uidsByKey.delete(keyText ?? '');
        continue;
      }
      const row = parse(value);
      const uid = String(row.payload.uid);
      const version = `version ${row.payload.version} of row ${uid}`;
      if (this.versions.has(version)) this.repeated ??= version;
      this.versions.add(version);
      this.rows.set(uid, row);
      if (keyText) this.uidsByKey.set(keyText, uid);
    }
    this.seen = records.length;
  }

  /** The first difference from the table, if there is one. */
  async differenceFrom(client: SqlClient, { name, columns, uncommitted }: ComparedTable): Promise<string | undefined> {
    const { engine, isExactlyOnce, mayRepeat, config } = this.scenario;
    if (isExactlyOnce && !mayRepeat && this.repeated) return `${name}: ${this.repeated} was sent twice.`;
    const dirty = uncommitted.find((uid) => this.rows.has(String(uid)));
    if (dirty !== undefined) return `${name}: row ${dirty} was sent, but is not committed.`;
    const selectors = engine === 'postgres' ? POSTGRES_TEXT : MYSQL_TEXT;
    const texts = columns.map((column) => selectors[column.type.kind]?.(column.name) ?? column.name);
    const rows = await client.query(`SELECT uid, version, id, code, ${texts.join(', ')} FROM ${name}`);
    for (const [uid, version, id, code, ...values] of rows) {
      const { schema, payload } = this.rows.get(uid as string) ?? {};
      if (!schema || !payload) return `${name}: row ${uid} (id ${id}, version ${version}) never arrived.`;
      const [sent, stored] = [[payload.version, payload.id, payload.code].join(), [version, id, code].join()];
      if (sent !== stored)
        return `${name}: the version, id and code of row ${uid} are ${stored}, but were last sent as ${sent}.`;
      for (const [index, { name: column, type, since }] of columns.entries()) {
        const field = schema.fields.find((each) => each.field === column);
        if (!field && Number(version) <= since) continue;
        const [value, text = null] = [payload[column], values[index]];
        const got = !field ? 'missing' : value === null ? null : recordValue(type.kind, field, String(value));
        const wanted = text === null ? null : sourceValue(type.kind, text);
        if (got !== wanted)
          return `${name}: ${column} (${type.sql}) of row ${uid} is ${wanted}, but was sent as ${got}.`;
      }
    }
    if (!('reconcile.interval.ms' in config)) return undefined;
    const [live, present] = [new Set(this.uidsByKey.values()), new Set(rows.map(([uid]) => uid as string))];
    const [stale, buried] = [[...live].find((uid) => !present.has(uid)), [...present].find((uid) => !live.has(uid))];
    if (stale) return `${name}: row ${stale} is gone, but has no tombstone.`;
    return buried && `${name}: row ${buried} is there, but its key's last record is not.`;
  }
}
