import { setJavaDate } from '#src/java/index.js';
import { setCivilDate } from '#src/support/calendar.js';

const civil = { year: 0, month: 0, day: 0 };

const two = (value: number): string => (value < 10 ? `0${value}` : String(value));

/** `YYYY-MM-DD`, then `clock`, then Postgres's mark of the era. With `julian`, old dates are as in `java.util.Date`. */
export function dateText(day: number, clock: string, julian: boolean): string {
  if (julian) setJavaDate(civil, day);
  else setCivilDate(civil, day);
  const { year } = civil;
  const date = `${String(year > 0 ? year : 1 - year).padStart(4, '0')}-${two(civil.month)}-${two(civil.day)}`;
  return year > 0 ? date + clock : `${date}${clock} BC`;
}

/** Hours may pass 24, as in MySQL's TIME. `fraction` is empty or begins with the point. */
export function clockText(seconds: number, fraction: string): string {
  return `${two(Math.floor(seconds / 3600))}:${two(Math.floor(seconds / 60) % 60)}:${two(seconds % 60)}${fraction}`;
}

export function fractionText(units: number, digits: number): string {
  return units === 0 ? '' : `.${String(units).padStart(digits, '0')}`;
}
