const DOT_SEGMENT = /^\.\.?$/;

/**
 * The REST path of a connector. A URL cannot have `.` or `..` as a segment, however it is escaped, so those names get
 * a space after them. No real name ends in one, since names are trimmed.
 */
export function connectorPath(name: string, rest = ''): string {
  return `/connectors/${encodeURIComponent(DOT_SEGMENT.test(name) ? `${name} ` : name)}${rest}`;
}

/** Undoes what `connectorPath` does to a name, once the segment is decoded. */
export function nameInPath(segment: string): string {
  return DOT_SEGMENT.test(segment.trimEnd()) ? segment.trimEnd() : segment;
}
