import { DAY_MS, epochDay } from './calendar.js';
import { commonError } from './error-codes.js';

const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS };
const AGO = /^(\d{1,9}) ?(s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?)(?: ago)?$/;
const DATE_TIME =
  /^(\d{4})-(\d\d)-(\d\d)(?:[t ](\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?)? ?(z|utc|gmt|(?:utc|gmt)?([+-])(\d\d):?(\d\d)?)?$/;
const FORMS = 'Write it as 2026-03-01T14:30:00Z, as 2026-03-01 15:30+01:00, as 90m ago, or in milliseconds since 1970.';

/** Reads a time that a person typed, as milliseconds since 1970. It guesses neither a zone nor the order of a date. */
export function parseTypedTime(typed: string, now: number): number {
  const refuse = (reason: string): never => {
    throw commonError.INVALID_SETTING(`The time ${JSON.stringify(typed.slice(0, 80))} ${reason}`);
  };
  const text = typed.trim().replace(/\s+/g, ' ').replaceAll('\u2212', '-').toLowerCase();
  const [, amount, unit = ''] = AGO.exec(text) ?? [];
  if (amount) return Math.max(0, now - Number(amount) * (UNIT_MS[unit.charAt(0)] as number));
  if (/^\d{13}$/.test(text)) return Number(text);
  const parts = DATE_TIME.exec(text) ?? refuse(`cannot be read. ${FORMS}`);
  const [year = 0, month = 0, day = 0, hour = 0, minute = 0, second = 0] = parts
    .slice(1, 7)
    .map((part) => +(part ?? 0));
  const [fraction = '', zone, sign, zoneHours = '0', zoneMinutes = '0'] = parts.slice(7);
  const nextMonth = month === 12 ? epochDay(year + 1, 1, 1) : epochDay(year, month + 1, 1);
  const isDate = month >= 1 && month <= 12 && day >= 1 && epochDay(year, month, day) < nextMonth;
  if (!isDate || hour > 23 || minute > 59 || second > 59 || +zoneHours > 18 || +zoneMinutes > 59) {
    refuse('is not in the calendar. The order is year, month, day.');
  }
  if (!zone) refuse('has no time zone. Add Z for UTC, or an offset such as +01:00.');
  const zoneOffset = (sign === '-' ? -1 : 1) * (60 * +zoneHours + +zoneMinutes);
  const seconds = 3600 * hour + 60 * (minute - zoneOffset) + second;
  return Math.max(0, epochDay(year, month, day) * DAY_MS + 1000 * seconds + +fraction.padEnd(3, '0').slice(0, 3));
}
