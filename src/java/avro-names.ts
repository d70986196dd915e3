export const NAME_ADJUSTMENTS = ['none', 'avro', 'avro_unicode'] as const;
type NameAdjustment = (typeof NAME_ADJUSTMENTS)[number];

function adjust(name: string, mode: NameAdjustment, invalid: RegExp): string {
  if (mode === 'none') return name;
  if (mode === 'avro') return name.replace(invalid, (char) => (/\d/.test(char) ? `_${char}` : '_'));
  // The underscore starts an escape, so it is escaped too.
  const escaped = new RegExp(`${invalid.source}|_`, 'g');
  return name.replace(escaped, (char) => `_u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** As Debezium's `schema.name.adjustment.mode`. */
export function adjustSchemaName(name: string, mode: NameAdjustment): string {
  return adjust(name, mode, /^[\d.]|[^\w.]/g);
}

/** As Debezium's `field.name.adjustment.mode`. */
export function adjustFieldName(name: string, mode: NameAdjustment): string {
  return adjust(name, mode, /^\d|\W/g);
}
