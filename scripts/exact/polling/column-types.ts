import type { Engine } from '../copy/destination.js';

/** How a value is compared. `compare.ts` brings a record's field and the server's text to one form for each. */
export type ValueKind =
  'number' | 'float' | 'double' | 'text' | 'bytes' | 'bits' | 'date' | 'year' | 'time' | 'timestamp';

export interface ColumnType {
  readonly sql: string;
  readonly kind: ValueKind;
  readonly literals: readonly string[];
  /** A type that holds all its values. */
  readonly wider?: string;
}

const type = (sql: string, kind: ValueKind, literals: readonly string[], wider?: string): ColumnType => ({
  sql,
  kind,
  literals,
  wider,
});
const quoted = (...texts: string[]): string[] => texts.map((text) => `'${text.replaceAll("'", "''")}'`);

const TEXTS = quoted('', 'é😀', "o'clock", 'a"b', 'NULL', ' padded ', 'line\nbreak');
const DATES = quoted('2024-02-29', '1969-12-31', '1000-01-01', '1582-10-10', '9999-12-31');
const MOMENTS = quoted(
  '2020-06-25 12:49:58.123456',
  '1969-12-31 23:59:59.999999',
  '1500-03-01 00:00:00.000001',
  '9000-12-31 23:59:59.5',
);
const TIMES = quoted('00:00:00', '23:59:58.999999', '12:30:00.000001');
const FLOATS = ['1234567', '0.1', '-16777215', '3.4e38', '1.2e-38', '0'];
const DOUBLES = ['0.30000000000000004', '1e308', '-5e-324', '9007199254740993', '0'];

const SHARED = [
  type('smallint', 'number', ['-32768', '32767', '0'], 'bigint'),
  type('int', 'number', ['-2147483648', '2147483647', '7'], 'decimal(20, 2)'),
  type('bigint', 'number', ['-9223372036854775808', '9223372036854775807', '9007199254740993']),
  type('decimal(10, 2)', 'number', ['-99999999.99', '0.01', '0', '17.10'], 'decimal(30, 9)'),
  type('decimal(38, 20)', 'number', ['123456789012345678.12345678901234567891', '-0.00000000000000000001']),
  type('double precision', 'double', DOUBLES),
  type('varchar(20)', 'text', TEXTS, 'varchar(200)'),
  type('char(8)', 'text', quoted('a', '', 'é')),
  type('text', 'text', TEXTS),
  type('date', 'date', DATES),
  type('time(0)', 'time', TIMES, 'time(6)'),
  type('time(6)', 'time', TIMES),
];

const POSTGRES = [
  type('real', 'float', [...FLOATS, "'NaN'", "'-Infinity'"]),
  type('numeric', 'number', ['1.5', '1e40', '-1e-40', '0']),
  type('numeric(5, -2)', 'number', ['1200', '-9999900']),
  type('money', 'number', ['-1234.50', '0.07', '9999999999999.99']),
  type('oid', 'number', ['4294967295']),
  type('boolean', 'text', ['true', 'false']),
  type('bit(3)', 'bits', ["B'101'"]),
  type('bit(8)', 'bits', ["B'11111111'", "B'00000001'"]),
  type('bit(20)', 'bits', ["B'10000000000000000001'"]),
  type('varbit', 'text', ["B'001'", "B''"]),
  type('bytea', 'bytes', quoted('', '\\x00ff5c27')),
  type('timestamp(3)', 'timestamp', MOMENTS, 'timestamp(6)'),
  type('timestamp', 'timestamp', [...MOMENTS, "'0044-03-15 12:00:00.000001 BC'", "'20000-01-01 00:00:00.000001'"]),
  type('timestamptz', 'timestamp', [...MOMENTS, "'2023-11-05 01:30:00.25-04'"]),
  type('uuid', 'text', quoted('f0000000-0000-1000-8000-000000000001')),
  type('json', 'text', quoted('{"a":  1.10}', 'null')),
  type('jsonb', 'text', quoted('{"n": 12345678901234567890.5}', '"é"')),
  type('interval', 'text', quoted('1 year 2 days 00:00:00.000001', '-3 hours')),
  type('int[]', 'text', quoted('{1,NULL}', '{}', '{{1},{2}}')),
  type('float8[]', 'text', quoted('{0.30000000000000004}')),
  type('inet', 'text', quoted('192.0.2.1/24')),
  type('point', 'text', quoted('(0.1,1e300)')),
  type('numrange', 'text', quoted('[1.50,2)', 'empty')),
];

const MYSQL = [
  type('float', 'float', FLOATS),
  type('float(12, 3)', 'float', ['1234567', '0.001', '-99999.999']),
  type('double(20, 5)', 'double', ['0.1', '12345678901.23456']),
  type('tinyint(1)', 'number', ['0', '5', '-128']),
  type('tinyint unsigned', 'number', ['255']),
  type('mediumint unsigned', 'number', ['16777215']),
  type('int(8) zerofill', 'number', ['42', '4294967295']),
  type('bigint unsigned', 'number', ['9223372036854775807', '0']),
  type('decimal(8, 3) zerofill', 'number', ['0.5', '12345.678']),
  type('bit(1)', 'bits', ['0', '1']),
  type('bit(8)', 'bits', ['255', '128', '1']),
  type('bit(64)', 'bits', ['18446744073709551615', '258']),
  type('binary(3)', 'bytes', ["X'00'", "X'fffe00'"]),
  type('blob', 'bytes', ["X''", "X'00fbff5c27'"]),
  type('varchar(9) CHARACTER SET latin1', 'text', quoted('é€', 'ß')),
  type('varchar(9) COLLATE utf8mb4_bin', 'text', quoted('😀', 'A')),
  type("enum('z', 'a', '')", 'text', quoted('z', 'a', '')),
  type("set('x', 'y')", 'text', quoted('', 'x,y')),
  type('json', 'text', quoted('{"n": 9007199254740993}', '[]')),
  type('year', 'year', ['1901', '2155']),
  type('time(5)', 'time', quoted('-838:00:00.00001', '100:00:00', '-00:00:00.5')),
  type('datetime', 'timestamp', MOMENTS, 'datetime(6)'),
  type('datetime(3)', 'timestamp', MOMENTS),
  type('datetime(6)', 'timestamp', MOMENTS),
  type('timestamp(6) NULL', 'timestamp', quoted('2038-01-19 03:14:07.999999', '1970-01-01 00:00:01')),
];

const MARIADB = [
  type('uuid', 'text', quoted('f0000000-0000-1000-8000-000000000001')),
  type('inet6', 'text', quoted('2001:db8::1')),
];

export const COLUMN_TYPES: Readonly<Record<Engine, readonly ColumnType[]>> = {
  postgres: [...SHARED, ...POSTGRES],
  mysql: [...SHARED, ...MYSQL],
  mariadb: [...SHARED, ...MYSQL, ...MARIADB],
};
