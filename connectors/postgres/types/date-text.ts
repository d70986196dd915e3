// Postgres's ISO date style and ISO 8601, in the proleptic Gregorian calendar with 1 BC as year 0.
import { type CivilDate, epochDay, readMicrosOfDay, readTwoDigits } from '#src/support/calendar.js';

/** Whether a date or timestamp is finite, AD, and has a year of four digits. */
export function isOrdinary(bytes: Buffer, start: number, end: number): boolean {
  return bytes[start + 4] === 0x2d && bytes[end - 1] !== 0x43;
}

/** Reads `YYYY-MM-DD`. */
export function readEpochDay(bytes: Buffer, at: number): number {
  const year = readTwoDigits(bytes, at) * 100 + readTwoDigits(bytes, at + 2);
  return epochDay(year, readTwoDigits(bytes, at + 5), readTwoDigits(bytes, at + 8));
}

export function parseMicrosOfDay(text: string): number {
  return readMicrosOfDay(Buffer.from(text), 0, text.length);
}

/** Reads any finite date or timestamp. An offset, which is always zero here, is passed over. */
export function parseDateTime(text: string): CivilDate & { readonly microsOfDay: number } {
  const [, year, month, day, time = '00:00:00'] = /^(\d+)-(\d\d)-(\d\d)(?: ([\d:.]+))?/.exec(text) ?? [];
  return {
    year: text.endsWith('BC') ? 1 - Number(year) : Number(year),
    month: Number(month),
    day: Number(day),
    microsOfDay: parseMicrosOfDay(time),
  };
}

/** Reads `HH:MM:SS[.ffffff]±HH[:MM[:SS]]`. */
export function parseZonedTime(text: string): { microsOfDay: number; offsetSeconds: number } {
  const [time = '', offset = ''] = text.split(/[+-]/);
  const seconds = parseMicrosOfDay(`${offset}:00:00`.slice(0, 8)) / 1_000_000;
  return { microsOfDay: parseMicrosOfDay(time), offsetSeconds: text.includes('-') ? -seconds : seconds };
}

const pad = (value: number, width: number): string => String(value).padStart(width, '0');

export function isoDate({ year, month, day }: CivilDate): string {
  const sign = year < 0 ? '-' : year > 9999 ? '+' : '';
  return `${sign}${pad(Math.abs(year), 4)}-${pad(month, 2)}-${pad(day, 2)}`;
}

/** The fraction has no trailing zeros beyond `minimumDigits`. */
export function isoTime(microsOfDay: number, minimumDigits = 0): string {
  const seconds = Math.floor(microsOfDay / 1_000_000);
  const fraction = pad(microsOfDay % 1_000_000, 6)
    .replace(/0+$/, '')
    .padEnd(minimumDigits, '0');
  const clock = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60].map((part) => pad(part, 2));
  return clock.join(':') + (fraction && `.${fraction}`);
}
