export * from './dates.js';
export * from './decimal.js';
export * from './floats.js';
export * from './hash-map.js';
export * from './json.js';
export * from './numbers.js';
export * from './properties.js';
export * from './regex.js';
