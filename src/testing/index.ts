export { type ChangeEventOptions, type ChangeKind, changeEvent } from './change-events.js';
export type { Check } from './check.js';
export { type SinkFixture, sinkChecks } from './sink-checks.js';
export { type SourceFixture, sourceChecks } from './source-checks.js';
export { type TransformFixture, transformChecks } from './transform-checks.js';
