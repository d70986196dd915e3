import { groupIndexes, type JdbcDialect } from '../../db/dialect.js';

/** Plain digits and dates as they are, and all else in hex, which means the same under every sql_mode. */
function text(value: string): string {
  return /^[\d :.-]+$/.test(value) ? `'${value}'` : `_utf8mb4 X'${Buffer.from(value).toString('hex')}'`;
}

export const mysqlDialect: JdbcDialect = {
  quote: (name) => `\`${name.replaceAll('`', '``')}\``,

  literal({ kind }, value) {
    // Compared with a string, a BIGINT would be rounded to a double.
    if (/^(u?int\d|decimal|boolean|year)/.test(kind) && /^-?\d+(\.\d+)?$/.test(value)) return value;
    return kind === 'rawBytes' && /^[\da-f]*$/.test(value) ? `X'${value}'` : text(value);
  },

  seeksRows: false,
  nullsLast: (expression) => `${expression} IS NULL, ${expression}`,

  digest(expressions) {
    const parts = expressions.map(
      (value, index) => `CONCAT('${index}:', LENGTH(${value}), ':', CAST(${value} AS BINARY))`,
    );
    return `CAST(CONV(LEFT(SHA2(CONCAT_WS(',', ${parts.join(', ')}), 256), 12), 16, 10) AS UNSIGNED)`;
  },

  checksum(expressions) {
    const parts = expressions.map((value) => `IFNULL(CRC32(CAST(${value} AS BINARY)), '')`);
    // A CRC is linear, so a sum of them could miss two rows that swap values. A sum of their squares does not.
    return `CAST(MOD(POW(CRC32(CONCAT_WS(',', ${parts.join(', ')})), 2), 4294967291) AS UNSIGNED)`;
  },

  exactly({ kind, name }) {
    // A FLOAT is written with six digits, and a DOUBLE with all that it has.
    return kind === 'float32' ? `(${this.quote(name)} * 1e0)` : this.quote(name);
  },

  describe: async (session, select) => [...(await session.columnsOf(select))],

  async tables(session) {
    const rows = await session.query(`
      SELECT table_schema, table_name, table_type FROM information_schema.tables
      WHERE table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')`);
    return rows.map(([schema, name, type]) => ({
      catalog: schema ?? '',
      schema: schema ?? '',
      name: name ?? '',
      type: type === 'BASE TABLE' || type === 'SYSTEM VERSIONED' ? 'TABLE' : (type ?? ''),
    }));
  },

  async indexes(session, { schema, name }) {
    const rows = await session.query(`SHOW INDEX FROM ${this.quote(schema)}.${this.quote(name)}`);
    return groupIndexes(
      rows.map(([, repeats, index = null, , column = null]) => [
        index,
        column,
        repeats === '0' ? '1' : '0',
        index === 'PRIMARY' ? '1' : '0',
      ]),
    );
  },

  storage: async () => null,

  async clock(session) {
    return Number((await session.first('SELECT UNIX_TIMESTAMP(NOW(6))'))[0]) * 1000;
  },
};
