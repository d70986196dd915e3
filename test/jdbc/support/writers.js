import { setTimeout as delay } from 'node:timers/promises';

/** A small seeded generator of numbers from 0 up to 1. */
export function randomFrom(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** Each writer updates only its own rows and locks no gaps, so none deadlocks. Every write raises the row's `version`. */
async function write(engine, connection, writer, random, { transactions, lateMs }) {
  const { now } = engine.sql;
  const insert = `INSERT INTO events (writer, version, updated, whole_second) VALUES (${writer}, 1, ${now}, ${now})`;
  const own = [];
  if (!engine.isPostgres) await connection.query('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED');
  for (let count = 0; count < transactions; count++) {
    await connection.query('BEGIN');
    const inserted = [];
    for (let step = Math.floor(random() * 3); step >= 0; step--) {
      const row = await connection.query(engine.isPostgres ? `${insert} RETURNING id` : insert);
      inserted.push(row.insertId ?? row[0].id);
    }
    if (random() < 0.2) {
      await connection.query(`SAVEPOINT part; ${insert}`);
      await connection.query(`${random() < 0.5 ? 'ROLLBACK TO' : 'RELEASE'} SAVEPOINT part`);
    }
    if (own.length > 0) {
      // Mostly recent rows, so that versions share a second.
      const id = own[own.length - 1 - Math.floor(random() ** 4 * own.length)];
      await connection.query(
        `UPDATE events SET version = version + 1, updated = ${now}, whole_second = ${now} WHERE id = ${id}`,
      );
    }
    await delay(random() < 0.01 ? lateMs : random() ** 3 * 0.12 * lateMs);
    const commits = random() >= 0.1;
    await connection.query(commits ? 'COMMIT' : 'ROLLBACK');
    if (commits) own.push(...inserted);
  }
}

export async function createEvents(engine, db) {
  const { serial, stamp } = engine.sql;
  await db.query(
    `CREATE TABLE events (id ${serial}, writer int, version int, updated ${stamp(6)} NOT NULL, whole_second ${stamp(0)} NOT NULL);
    CREATE INDEX by_time ON events (updated, id); CREATE INDEX by_second ON events (whole_second, id)`,
  );
}

/** Late commits, savepoints and rollbacks from several sessions at once. */
export async function runWriters(engine, db, plan) {
  const writers = Array.from({ length: plan.writers }, async (_, writer) =>
    write(engine, await db.connect(), writer, randomFrom(plan.seed + 7919 * writer), plan),
  );
  await Promise.all(writers);
}
