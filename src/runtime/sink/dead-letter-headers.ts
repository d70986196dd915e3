export const CONTEXT_PREFIX = '__connect.errors.';

/** Marks the letter of a record that failed its task. The sink reads that record again, so it needs no replay. */
export const NOT_SKIPPED_HEADER = '__penstock.errors.not.skipped';
