import { epochDay } from '../../../shared/calendar.js';

export const DAY_SECONDS = 86_400;
const FIRST_GREGORIAN_DAY = epochDay(1582, 10, 15);
const MARCH_OF_YEAR_0 = epochDay(0, 3, 1);

const two = (value: number): string => (value < 10 ? `0${value}` : String(value));

/** `YYYY-MM-DD`, then `clock`, then Postgres's mark of the era. With `julian`, old dates are as in `java.util.Date`. */
export function dateText(day: number, clock: string, julian: boolean): string {
  // Counted from March, a year ends with its leap day. Putting back those that centuries skip makes every fourth leap.
  let days = day - MARCH_OF_YEAR_0;
  if (julian && day < FIRST_GREGORIAN_DAY) days += 2;
  else {
    const centuries = Math.floor((4 * days + 3) / 146_097);
    days += centuries - Math.floor(centuries / 4);
  }
  const years = Math.floor((4 * days + 3) / 1461);
  const dayOfYear = days - Math.floor((1461 * years) / 4);
  const months = Math.floor((5 * dayOfYear + 2) / 153);
  const dayOfMonth = dayOfYear - Math.floor((153 * months + 2) / 5) + 1;
  const year = months < 10 ? years : years + 1;
  const date = `${String(year > 0 ? year : 1 - year).padStart(4, '0')}-${two(((months + 2) % 12) + 1)}-${two(dayOfMonth)}`;
  return year > 0 ? date + clock : `${date}${clock} BC`;
}

/** Hours may pass 24, as in MySQL's TIME. `fraction` is empty or begins with the point. */
export function clockText(seconds: number, fraction: string): string {
  return `${two(Math.floor(seconds / 3600))}:${two(Math.floor(seconds / 60) % 60)}:${two(seconds % 60)}${fraction}`;
}

export function fractionText(units: number, digits: number): string {
  return units === 0 ? '' : `.${String(units).padStart(digits, '0')}`;
}
