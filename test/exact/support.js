import { runSeeds } from '#scripts/exact/main.js';
import { headline } from '#scripts/exact/summary.js';
import { kafkaBootstrap } from '../support/servers.js';

export const run = (t, options) =>
  runSeeds({
    kafka: kafkaBootstrap(),
    concurrency: 4,
    patienceMs: 40_000,
    onOutcome: (outcome) => t.diagnostic(headline(outcome)),
    ...options,
  });
