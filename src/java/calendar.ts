// The calendar of `java.util.GregorianCalendar`, which is Julian before 15 October 1582.
import { type CivilDate, DAY_MS, epochDay, setCivilDate } from '../support/calendar.js';

export const BIG_DAY_MS = BigInt(DAY_MS);
const FIRST_GREGORIAN_DAY = epochDay(1582, 10, 15);
/** The epoch day of 1 January 1970 in the Julian calendar. */
const JULIAN_1970 = 13;
const DAYS_IN_FOUR_YEARS = 1461;

export interface JavaDateTime extends Readonly<CivilDate> {
  readonly epochDay: number;
  readonly millisOfDay: number;
}

export const modulo = (value: number, divisor: number): number => ((value % divisor) + divisor) % divisor;

/** A month or a day out of range rolls over. */
export function javaEpochDay(year: number, month: number, day: number): number {
  const marchYear = year + Math.floor((month - 3) / 12);
  const gregorian = epochDay(year + Math.floor((month - 1) / 12), modulo(month - 1, 12) + 1, day);
  if (gregorian >= FIRST_GREGORIAN_DAY) return gregorian;
  return gregorian + Math.floor(marchYear / 100) - Math.floor(marchYear / 400) - 2;
}

/** The inverse of `javaEpochDay`. It fills in `date`, which the caller can reuse. */
export function setJavaDate(date: CivilDate, day: number): void {
  if (day >= FIRST_GREGORIAN_DAY) {
    setCivilDate(date, day);
    return;
  }
  // The Julian calendar repeats every four years, and each such cycle has the same months as 1970 to 1973.
  const cycles = Math.floor((day - JULIAN_1970) / DAYS_IN_FOUR_YEARS);
  setCivilDate(date, day - JULIAN_1970 - cycles * DAYS_IN_FOUR_YEARS);
  date.year += 4 * cycles;
}

/** The date and time in UTC. */
export function javaDateTimeOf(millis: bigint): JavaDateTime {
  const ofDay = ((millis % BIG_DAY_MS) + BIG_DAY_MS) % BIG_DAY_MS;
  const day = Number((millis - ofDay) / BIG_DAY_MS);
  const dateTime = { epochDay: day, year: 0, month: 0, day: 0, millisOfDay: Number(ofDay) };
  setJavaDate(dateTime, day);
  return dateTime;
}
