import assert from 'node:assert/strict';
import { test } from 'node:test';
import { healthLines } from '#src/cli/commands/health.js';

test('a snapshot shows a bar for each table, and only a finished one is full', () => {
  const tables = [
    { table: 'a', state: 'finished', rowsDone: 5, estimatedRows: 5 },
    { table: 'b', state: 'reading', rowsDone: 1000, estimatedRows: 4000 },
    { table: 'c', state: 'reading', rowsDone: 9, estimatedRows: 9 },
    { table: 'd', state: 'waiting', rowsDone: 0, estimatedRows: null },
    { table: 'e', state: 'reading', rowsDone: 7, estimatedRows: null },
  ];
  const place = { state: 'RUNNING', worker_id: 'w:1' };
  const task = { id: 0, ...place, report: { snapshot: { state: 'running', tables } } };
  assert.deepEqual(healthLines({ name: 'shop', type: 'source', connector: place, tasks: [task] }).slice(2), [
    '    a  ████████████████████████ 100%  5 rows',
    '    b  ██████░░░░░░░░░░░░░░░░░░  25%  1,000 of about 4,000 rows',
    '    c  ███████████████████████░  99%  9 of about 9 rows',
    '    d  ░░░░░░░░░░░░░░░░░░░░░░░░   0%  0 rows',
    '    e  total unknown                  7 rows',
  ]);
});
