import { evolution } from './evolution.js';
import { failures } from './failures.js';
import { offsets } from './offsets.js';
import { tables } from './tables.js';
import { values } from './values.js';
import { writes } from './writes.js';

export function everySuite(db) {
  for (const suite of [writes, tables, values, failures, offsets, evolution]) suite(db);
}
