import { DataError } from '../../api/index.js';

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

/** One part of a name, which is repaired if `scrub` is set, and must otherwise be valid. */
export function validName(name: string, scrub: boolean): string {
  if (/^[A-Za-z_]\w*$/.test(name)) return name;
  if (!scrub || name === '') {
    throw new DataError(
      `${JSON.stringify(name)} is not a valid name in Avro. Rename it, or set the converter's scrub.invalid.names=true`,
    );
  }
  const encoded = new URLSearchParams({ n: name }).toString().slice('n='.length);
  return encoded.replace(/^\d/, 'x$&').replace(/\W/g, '_');
}
