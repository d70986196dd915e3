import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { TableAssignment } from '#connectors/jdbc/source/assignment.js';
import { Schedule } from '#connectors/jdbc/source/schedule.js';

const TABLES = 2000;

test('a turn for each of many tables asks each for its time only once', () => {
  let questions = 0;
  const schedule = new Schedule((job) => {
    questions++;
    return job.dueAt;
  });
  const jobs = Array.from({ length: TABLES }, () => ({ dueAt: 0 }));
  schedule.reset(jobs);
  questions = 0;
  for (const job of jobs) {
    assert.equal(schedule.first, job);
    job.dueAt = 5000;
    schedule.move(job);
  }
  assert.equal(questions, TABLES);
});

test('the job that is due soonest is first, and of several the one listed first', () => {
  const time = fc.constantFrom(0, 1, 2, 3, Number.POSITIVE_INFINITY);
  const property = fc.property(fc.array(time, { minLength: 1 }), fc.array(fc.tuple(fc.nat(), time)), (times, moves) => {
    const jobs = times.map((dueAt) => ({ dueAt }));
    const schedule = new Schedule((job) => job.dueAt);
    schedule.reset(jobs);
    for (const [pick, dueAt] of moves) {
      const job = jobs[pick % jobs.length];
      job.dueAt = dueAt;
      schedule.move(job);
      assert.equal(
        schedule.first,
        jobs.reduce((best, each) => (best.dueAt <= each.dueAt ? best : each)),
      );
    }
  });
  fc.assert(property, { seed: 20_263, numRuns: 300 });
});

test('a table is found in a long list without being compared with each entry', () => {
  const entries = Array.from({ length: TABLES }, (_, index) => `"public"."table_${index}"`);
  const config = { 'penstock.task.count': '2', 'penstock.task.tables': JSON.stringify(entries) };
  let reads = 0;
  const table = {
    catalog: 'shop',
    schema: 'public',
    get name() {
      reads++;
      return 'table_1999';
    },
  };
  assert.deepEqual(
    [0, 1].map((task) => new TableAssignment(config, task).has(table)),
    [false, true],
  );
  assert.ok(reads < 20, `its name was read ${reads} times`);
});
