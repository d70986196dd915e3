export const DAY_MS = 86_400_000n;
/** 15 October 1582. Java's old date classes use the Julian calendar before it. */
const FIRST_GREGORIAN_DAY = -141_427;
const JULIAN_DAY_OF_EPOCH = 2_440_588;

export interface Moment {
  readonly epochDay: number;
  /** 0 is 1 BC. */
  readonly year: number;
  readonly month: number;
  readonly day: number;
  readonly millisOfDay: number;
}

export const modulo = (value: number, divisor: number): number => ((value % divisor) + divisor) % divisor;

/** A time in UTC, on the calendar of `java.util.GregorianCalendar`. */
export function momentOf(millis: bigint): Moment {
  const ofDay = ((millis % DAY_MS) + DAY_MS) % DAY_MS;
  const epochDay = Number((millis - ofDay) / DAY_MS);
  // Richards' conversion of a Julian day number, which counts years from March.
  const julianDay = epochDay + JULIAN_DAY_OF_EPOCH;
  const skippedLeapDays = Math.floor((Math.floor((4 * julianDay + 274_277) / 146_097) * 3) / 4) - 38;
  const quarterDays = 4 * (julianDay + 1401 + (epochDay >= FIRST_GREGORIAN_DAY ? skippedLeapDays : 0)) + 3;
  const fifthDays = 5 * Math.floor(modulo(quarterDays, 1461) / 4) + 2;
  const month = ((Math.floor(fifthDays / 153) + 2) % 12) + 1;
  const year = Math.floor(quarterDays / 1461) - 4716 + (month <= 2 ? 1 : 0);
  return { epochDay, year, month, day: Math.floor((fifthDays % 153) / 5) + 1, millisOfDay: Number(ofDay) };
}

/** The inverse. A month or a day out of range rolls over. */
export function epochDayOf(year: number, month: number, day: number): number {
  const years = year + Math.floor((month - 3) / 12);
  const julian =
    365 * years + Math.floor(years / 4) + Math.floor((153 * modulo(month - 3, 12) + 2) / 5) + day - 719_471;
  const gregorian = julian - Math.floor(years / 100) + Math.floor(years / 400) + 2;
  return gregorian >= FIRST_GREGORIAN_DAY ? gregorian : julian;
}
