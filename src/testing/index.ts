export type { Check } from './check.js';
export { type SinkFixture, sinkChecks } from './sink-checks.js';
export { type SourceFixture, sourceChecks } from './source-checks.js';
