import { setting } from '../api/index.js';

/** The worker's settings for failed and stalled tasks. */
export const healingDeclarations = {
  'penstock.restart.enable': setting.boolean({
    default: true,
    doc: 'Whether failed tasks and connectors are restarted by themselves.',
  }),
  'penstock.restart.delay.ms': setting.long({
    default: 30_000,
    min: 1,
    doc: 'The wait before the first such restart. It doubles with each failure in a row.',
  }),
  'penstock.restart.delay.max.ms': setting.long({
    default: 600_000,
    min: 1,
    doc: 'The wait stops doubling here.',
  }),
  'penstock.task.stalled.after.ms': setting.long({
    default: 10_000,
    min: 1,
    doc: 'A task that waits this long for one thing is reported as stalled, and one with no records for this long as idle.',
  }),
};
