/** Polls with the JDBC connector's own SQL, and keeps the latest version that it has read of each row. */
export class Baseline {
  versions = new Map();
  #id = -1;
  #time = '1970-01-01 00:00:00';

  constructor(engine, connection, mode) {
    this.connection = connection;
    this.mode = mode;
    this.asText = (expression) => `CAST(${expression} AS ${engine.isPostgres ? 'text' : 'char'})`;
    this.now = engine.isPostgres ? 'LOCALTIMESTAMP' : 'CURRENT_TIMESTAMP(6)';
  }

  async poll() {
    const [{ at }] = await this.connection.query(`SELECT ${this.asText(this.now)} AS at`);
    const clause =
      this.mode === 'incrementing'
        ? `WHERE id > ${this.#id} ORDER BY id ASC`
        : `WHERE updated < '${at}' AND ((updated = '${this.#time}' AND id > ${this.#id}) OR updated > '${this.#time}')
          ORDER BY updated, id ASC`;
    const rows = await this.connection.query(
      `SELECT id, version, ${this.asText('updated')} AS at FROM events ${clause}`,
    );
    for (const row of rows) {
      this.versions.set(Number(row.id), row.version);
      this.#id = row.id;
      this.#time = row.at;
    }
  }
}
