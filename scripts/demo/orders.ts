import type pg from 'pg';

export const TABLE = 'public.orders';
export const ORDER_COLUMN = 'placed_at';

export const LIVE_CHANGE = "UPDATE orders SET status = 'delivered' WHERE id = 4";
export const CHANGE_TO_TRY = "INSERT INTO orders (item) VALUES ('teapot')";

export type Row = Readonly<Record<string, unknown>>;

/** Neither the ids nor the rows' places on disk follow the time. */
export async function createOrders(database: pg.Client): Promise<void> {
  await database.query(`
    CREATE TABLE orders (
      id serial PRIMARY KEY,
      placed_at timestamptz NOT NULL DEFAULT now(),
      item text NOT NULL,
      status text NOT NULL DEFAULT 'placed'
    );
    ALTER TABLE orders REPLICA IDENTITY FULL;
    INSERT INTO orders (placed_at, item, status) VALUES
      ('2025-03-14 09:30Z', 'kettle', 'shipped'),
      ('2025-01-05 16:45Z', 'lamp', 'delivered'),
      ('2025-06-21 11:00Z', 'desk', 'placed'),
      ('2025-02-11 08:15Z', 'chair', 'shipped'),
      ('2025-05-02 19:20Z', 'rug', 'placed'),
      ('2025-01-01 07:05Z', 'clock', 'delivered'),
      ('2025-04-09 13:10Z', 'mirror', 'shipped')`);
}

export async function readOrders(database: pg.Client, orderBy: string): Promise<Row[]> {
  const { rows } = await database.query<Row>(`
    SELECT id, to_char(placed_at, 'YYYY-MM-DD"T"HH24:MI:SS') AS placed_at, item, status
    FROM orders ORDER BY orders.${orderBy}`);
  return rows;
}
