export * from './avro-names.js';
export { javaEpochDay, setJavaDate } from './calendar.js';
export * from './dates.js';
export * from './floats.js';
export * from './hash-map.js';
export * from './infer-value.js';
export * from './numbers.js';
export * from './regex.js';
export * from './text-form.js';
