import { unsupportedSchema } from '../common/error-codes.js';

export const NAMESPACE = 'io.confluent.connect.avro';

/** The type names and schema parameters to which Confluent's mapping gives a meaning. */
export const Confluent = {
  anything: `${NAMESPACE}.Anything`,
  unnamed: `${NAMESPACE}.ConnectDefault`,
  mapEntry: `${NAMESPACE}.MapEntry`,
  union: `${NAMESPACE}.Union`,
  enum: `${NAMESPACE}.Enum`,
  recordDoc: `${NAMESPACE}.record.doc`,
  fieldDoc: `${NAMESPACE}.field.doc.`,
  fieldDefault: `${NAMESPACE}.field.default`,
  fixedSize: 'connect.fixed.size',
  precision: 'connect.decimal.precision',
} as const;

export const DEFAULT_PRECISION = '64';

export function splitName(fullName: string): [namespace: string, name: string] {
  const dot = fullName.lastIndexOf('.');
  return [fullName.slice(0, Math.max(dot, 0)), fullName.slice(dot + 1)];
}

function scrubbed(name: string): string {
  const encoded = new URLSearchParams({ n: name }).toString().slice('n='.length);
  return encoded.replace(/^\d/, 'x$&').replace(/\W/g, '_');
}

/**
 * Checks a name without dots, and repairs it if `scrub` is set. As in Java, a valid name may have letters of any
 * script.
 */
export function validName(name: string, scrub: boolean): string {
  if (scrub && name !== '') return scrubbed(name);
  if (/^[\p{L}_][\p{L}\p{Nd}_]*$/u.test(name)) return name;
  throw unsupportedSchema(
    `${JSON.stringify(name)} is not a valid name in Avro. Rename it, or set the converter's scrub.invalid.names=true`,
  );
}

/** The namespace is left for the registry to check. Many have a hyphen, which Java accepted until Avro 1.12. */
export function validFullName(fullName: string, scrub: boolean): string {
  const parts = fullName.split('.');
  return parts.map((part, at) => (scrub || at === parts.length - 1 ? validName(part, scrub) : part)).join('.');
}
