// The server parameters on which a result or a commit depends, and the SQL that sets them.
import pg from 'pg';

export type Parameters = Readonly<Record<string, string>>;

/** How values are written and read, in the forms that both connectors expect. */
export const TEXT_FORMS: Parameters = {
  client_encoding: 'UTF8',
  TimeZone: 'UTC',
  DateStyle: 'ISO',
  IntervalStyle: 'postgres',
  bytea_output: 'hex',
  extra_float_digits: '3',
  standard_conforming_strings: 'on',
  array_nulls: 'on',
  xmloption: 'content',
  quote_all_identifiers: 'off',
  transform_null_equals: 'off',
};

/** SET takes a search path as a list of names, where every other form takes one text. */
function schemaList(path: string): string {
  const names = (path.match(/"(?:[^"]|"")*"|[^,\s]+/g) ?? ['']).map((name) =>
    name.startsWith('"')
      ? name.slice(1, -1).replaceAll('""', '"')
      : name.replace(/[A-Z]/g, (letter) => letter.toLowerCase()),
  );
  return names.map(pg.escapeLiteral).join(', ');
}

/** Unlike `set_config`, SET takes no snapshot, so a transaction can still import one afterwards. */
export function setSql(parameters: Parameters): string {
  return Object.entries(parameters)
    .map(([name, value]) => {
      const text = name.toLowerCase() === 'search_path' ? schemaList(value) : pg.escapeLiteral(value);
      return `SET ${name.split('.').map(pg.escapeIdentifier).join('.')} = ${text}`;
    })
    .join('; ');
}

/** The parameters in a login's `options`, as in `-c search_path=copy --work-mem=1GB`. */
export function parametersIn(options: string): Parameters {
  const found = [...options.matchAll(/(?:^|\s)(?:-c\s*|--)([\w.-]+)=((?:\\.|[^\s\\])*)/g)];
  return Object.fromEntries(
    found.map(([, name = '', value = '']) => [name.replaceAll('-', '_'), value.replace(/\\(.)/g, '$1')]),
  );
}

const STATEMENT = /(?:[^;'"]+|'[^']*'|"[^"]*")+/g;
const SESSION_SET = /^\s*SET\s+(?:SESSION\s+)?(?!LOCAL\b|TRANSACTION\b|CONSTRAINTS\b|CHARACTERISTICS\b|SESSION\b|\s)/i;

/** If `sql` only sets parameters for the session, the statements that set them for one transaction. Otherwise null. */
export function asLocalSets(sql: string): string[] | null {
  if (!SESSION_SET.test(sql)) return null;
  const statements = (sql.match(STATEMENT) ?? []).filter((statement) => statement.trim() !== '');
  if (!statements.every((statement) => SESSION_SET.test(statement))) return null;
  return statements.map((statement) => statement.replace(SESSION_SET, 'SET LOCAL '));
}
