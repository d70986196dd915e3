// The proleptic Gregorian calendar, with 1 BC as year 0. An epoch day counts the days since 1970-01-01.
// These functions run for each row, so they use no Date and allocate nothing.

export const DAY_SECONDS = 86_400;
export const DAY_MS = 86_400_000;
export const DAY_MICROS = 86_400_000_000;

const DAYS_BEFORE_MONTH = [0, 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
/** What the sum in `epochDay` comes to on 1970-01-01. */
const DAYS_TO_1970 = 719_528;
const MARCH_OF_YEAR_0 = epochDay(0, 3, 1);
const [ZERO, POINT] = [0x30, 0x2e];

export interface CivilDate {
  year: number;
  month: number;
  day: number;
}

export function epochDay(year: number, month: number, day: number): number {
  const last = month > 2 ? year : year - 1;
  const leapDays = Math.floor(last / 4) - Math.floor(last / 100) + Math.floor(last / 400);
  return year * 365 + leapDays + (DAYS_BEFORE_MONTH[month] as number) + day - DAYS_TO_1970;
}

/** The inverse of `epochDay`. It fills in `date`, which the caller can reuse. */
export function setCivilDate(date: CivilDate, day: number): void {
  // A year that is counted from March ends with its leap day. With the leap days that centuries skip put back, every
  // fourth year is a leap year.
  const centuries = Math.floor((4 * (day - MARCH_OF_YEAR_0) + 3) / 146_097);
  const days = day - MARCH_OF_YEAR_0 + centuries - Math.floor(centuries / 4);
  const years = Math.floor((4 * days + 3) / 1461);
  const dayOfYear = days - Math.floor((1461 * years) / 4);
  const months = Math.floor((5 * dayOfYear + 2) / 153);
  date.year = months < 10 ? years : years + 1;
  date.month = ((months + 2) % 12) + 1;
  date.day = dayOfYear - Math.floor((153 * months + 2) / 5) + 1;
}

export function readTwoDigits(bytes: Buffer, at: number): number {
  return ((bytes[at] as number) - ZERO) * 10 + (bytes[at + 1] as number) - ZERO;
}

/** Reads `HH:MM:SS[.ffffff]`, and ignores whatever follows, such as a zone's offset. */
export function readMicrosOfDay(bytes: Buffer, start: number, end: number): number {
  const seconds =
    readTwoDigits(bytes, start) * 3600 + readTwoDigits(bytes, start + 3) * 60 + readTwoDigits(bytes, start + 6);
  let micros = 0;
  let inFraction = bytes[start + 8] === POINT;
  for (let at = start + 9; at < start + 15; at++) {
    const digit: number = inFraction && at < end ? (bytes[at] as number) - ZERO : -1;
    inFraction = digit >= 0 && digit <= 9;
    micros = micros * 10 + (inFraction ? digit : 0);
  }
  return seconds * 1_000_000 + micros;
}
