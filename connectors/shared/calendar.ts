const DAYS_BEFORE_MONTH = [0, 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
/** What the sum in `epochDay` comes to on 1970-01-01. */
const DAYS_TO_1970 = 719_528;

/** In the proleptic Gregorian calendar, with 1 BC as year 0. */
export function epochDay(year: number, month: number, day: number): number {
  const last = month > 2 ? year : year - 1;
  const leapDays = Math.floor(last / 4) - Math.floor(last / 100) + Math.floor(last / 400);
  return year * 365 + leapDays + (DAYS_BEFORE_MONTH[month] as number) + day - DAYS_TO_1970;
}
