import { createHash } from 'node:crypto';
import type { Random } from '../faults/random.js';
import { SECRET_DIGITS, SECRET_TEXT } from './secrets.js';

export interface ColumnType {
  readonly sql: string;
  /** A value as Postgres reads it from text. `labels` are those that the enum has at present. */
  value(random: Random, labels: readonly string[]): string;
}

export const FIRST_LABELS = ['sad', 'ok', 'very happy'];

export const CREATE_TYPES = [
  `CREATE TYPE mood AS ENUM (${FIRST_LABELS.map((label) => `'${label}'`).join(', ')})`,
  'CREATE TYPE pair AS (n int, s text)',
  'CREATE DOMAIN positive AS int CHECK (VALUE > 0)',
  'CREATE DOMAIN price AS numeric(8,3)',
];

const oneOf = (sql: string, ...values: string[]): ColumnType => ({ sql, value: (random) => random.pick(values) });

const hex = (random: Random, bytes: number): string =>
  createHash('shake128', { outputLength: bytes })
    .update(`${random.below(1e9)}`)
    .digest('hex');

const TEXTS = ['', 'plain', "it's", 'a"b\\c', 'two\nlines\t', 'naïve 日本語 🙂', 'NULL', ' padded '];
const TIMES = ['2024-02-29 23:59:59.999', '1969-12-31 23:59:59.5', '1970-01-01 00:00:00', '2101-07-04 01:02:03.004'];

export const INTEGER: ColumnType = { sql: 'int', value: (random) => `${random.below(2000) - 1000}` };
export const BIGINT = oneOf('bigint', '0', '-9223372036854775808', '9223372036854775807', '9007199254740993');
export const TEXT = oneOf('text', ...TEXTS);
export const ENUM: ColumnType = { sql: 'mood', value: (random, labels) => random.pick(labels) };
export const TIMESTAMP: ColumnType = {
  sql: 'timestamp',
  value: (random) => `2023-0${1 + random.below(9)}-1${random.below(4)} 10:00:00.00000${random.below(2)}`,
};

export const MAPPED_TYPES: readonly ColumnType[] = [
  INTEGER,
  BIGINT,
  TEXT,
  ENUM,
  TIMESTAMP,
  oneOf('smallint', '0', '-32768', '32767'),
  oneOf('boolean', 'true', 'false'),
  oneOf('real', '0', '1.1', '-3.4e38', 'NaN'),
  oneOf('double precision', '0', '0.1', '1e-300', '-1.7976931348623157e308', 'Infinity'),
  oneOf('numeric(12,2)', '0', '-0.01', '1234567890.12', '128'),
  oneOf('numeric', '0', '1.500', '-12345678901234567890.123456789', '1000'),
  oneOf('varchar(40)', ...TEXTS),
  oneOf('char(5)', 'a', 'abcde', ''),
  oneOf('citext', 'MiXed', 'mixed', ''),
  oneOf('bytea', '\\x', '\\x00ff', '\\x5c27'),
  oneOf('date', '1970-01-01', '1900-03-01', '2024-02-29'),
  oneOf('time', '00:00:00', '23:59:59.999999', '12:30:00.5'),
  oneOf('timestamp(3)', ...TIMES),
  oneOf('timestamptz', ...TIMES.map((time) => `${time}+05:30`)),
  oneOf('interval', '0', '3 days 04:05:06.789', '-00:00:00.000001'),
  { sql: 'uuid', value: (random) => hex(random, 16) },
  oneOf('json', '{"b": 1,  "a": [null]}', 'null', '"text"', '1.0'),
  oneOf('jsonb', '{"b": 1, "a": {"c": "é"}}', 'null', '[]'),
  oneOf('hstore', '', 'a=>1, "b c"=>NULL'),
  oneOf('inet', '10.0.0.1', '10.0.0.0/8', '::1'),
  oneOf('int4range', 'empty', '[1,5)', '(,3]'),
  oneOf('tstzrange', '[2020-01-01 00:00+02,2021-01-01 00:00+00)', '(,)'),
  oneOf('positive', '1', '77'),
  oneOf('price', '0.001', '-12345.678'),
  oneOf('int[]', '{}', '{1,NULL,-3}'),
  oneOf('text[]', '{}', '{"a,b",NULL,"NULL","","q\\"x"}'),
  oneOf('numeric(6,2)[]', '{1.50,NULL}', '{-0.01}'),
  oneOf('date[]', '{2020-01-01,NULL}', '{}'),
  { sql: 'mood[]', value: (random, labels) => `{"${random.pick(labels)}","${random.pick(labels)}"}` },
];

export const UNMAPPED_TYPES: readonly ColumnType[] = [
  oneOf('pair', '(1,one)', '(,)', '(2,"a ""b"", c")'),
  oneOf('pair[]', '{"(1,one)",NULL}', '{}'),
  oneOf('positive[]', '{1,2}', '{}'),
  oneOf('int4multirange', '{}', '{[1,3),[7,9)}'),
  oneOf('pg_lsn', '0/0', '16/B374D848'),
  oneOf('tsquery', 'a & !b', 'fat <-> rat'),
];

/** Random bytes do not compress, so Postgres stores these values out of line. */
const large = (sql: string, wrap: (digits: string) => string): ColumnType => ({
  sql,
  value: (random) => wrap(hex(random, random.percent(40) ? 3000 : 4)),
});

export const LARGE_TYPES: readonly ColumnType[] = [
  large('text', (digits) => digits),
  large('bytea', (digits) => `\\x${digits}`),
  large('jsonb', (digits) => `{"k": "${digits}"}`),
  large('text[]', (digits) => `{${digits},x}`),
];

export const NAN_TYPE = oneOf('numeric(10,2)', 'NaN', '1.25', '0');

const secret = (sql: string, wrap: (suffix: number) => string): ColumnType => ({
  sql,
  value: (random) => wrap(random.below(1000)),
});

export const SECRET_STRING = secret('text', (suffix) => `${SECRET_TEXT}${suffix}`);

export const SECRET_TYPES: readonly ColumnType[] = [
  SECRET_STRING,
  secret('citext', (suffix) => `${SECRET_TEXT}${suffix}@Example.org`),
  secret('jsonb', (suffix) => `{"${SECRET_TEXT}": ${suffix}}`),
  secret('text[]', (suffix) => `{${SECRET_TEXT},${suffix}}`),
  secret('pair', (suffix) => `(${suffix},${SECRET_TEXT})`),
  secret('bigint', (suffix) => `${SECRET_DIGITS}${suffix}`),
  secret('bytea', (suffix) => `${SECRET_TEXT}${suffix}`),
  large('text', (digits) => `${SECRET_TEXT}${digits}`),
];
