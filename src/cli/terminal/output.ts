import type { SampleRecord, ShownBytes } from '../../tools/sample-record.js';

/** Users' text must not be able to forge a line, reorder one or drive the terminal. */
export function printable(text: string): string {
  const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, escaped);
}

/** Later lines of the message are indented, so that none of them can pass for a message of its own. */
export function printError(message: string): void {
  process.stderr.write(`${message.split('\n').map(printable).join('\n  ')}\n`);
}

const BAR_WIDTH = 24;
const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

export function print(...lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(''));
}

/** One line. The escapes that `printable` adds are JSON's own. */
export const printJson = (value: unknown): void => print(JSON.stringify(value));

export const indented = (text: string, indent: string): string[] => text.split('\n').map((line) => indent + line);

export const count = (value: number): string => value.toLocaleString('en-US');

export function byteSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(1, bytes)) / 10), BYTE_UNITS.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${BYTE_UNITS[power]}`;
}

export function duration(ms: number): string {
  const seconds = Math.max(0, ms) / 1000;
  if (seconds < 120) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export function progressBar(fraction: number): string {
  const filled = Math.floor(BAR_WIDTH * fraction);
  return `${'█'.repeat(filled)}${'░'.repeat(BAR_WIDTH - filled)} ${String(Math.floor(100 * fraction)).padStart(3)}%`;
}

export function table(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths = (cells[0] ?? []).map((_cell, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0)));
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

function shownText(shown: ShownBytes | null): string {
  if (shown === null) return 'null';
  if (shown.decoded !== undefined) return shown.decoded;
  const rest = shown.truncated ? `... (${byteSize(shown.size)} in all)` : '';
  return `${shown.encoding === 'base64' ? 'base64:' : ''}${shown.content}${rest}`;
}

export function sampleLines({ topic, partition, offset, timestamp, key, value, headers }: SampleRecord): string[] {
  const place = [topic, partition !== null && `partition ${partition}`, offset && `offset ${offset}`];
  const time = timestamp === null ? null : new Date(timestamp).toJSON();
  return [
    [...place, time].filter(Boolean).join('  '),
    ...headers.map((header) => `  header ${header.key}: ${shownText(header.value)}`),
    `  key    ${shownText(key)}`,
    `  value  ${shownText(value)}`,
  ];
}
