import { epochDayOf, type Moment, modulo, momentOf } from './calendar.js';
import { parseDate } from './date-parser.js';
import { type DatePart, MONTHS, parseDatePattern, WEEKDAYS } from './date-pattern.js';

/** `SimpleDateFormat` in UTC and American English. */
export class JavaDateFormat {
  private readonly parts: readonly DatePart[];

  constructor(readonly pattern: string) {
    this.parts = parseDatePattern(pattern);
  }

  format(millis: bigint): string {
    const moment = momentOf(millis);
    let text = '';
    for (const part of this.parts) text += typeof part === 'string' ? part : fieldText(part.letter, part.count, moment);
    return text;
  }

  /** As lenient as Java: fields roll over, and text after the pattern is ignored. Null if the text does not fit. */
  parse(text: string): bigint | null {
    return parseDate(this.parts, text);
  }
}

const pad = (value: number, width: number): string =>
  (value < 0 ? '-' : '') + String(Math.abs(value)).padStart(width, '0');
const named = (names: readonly string[], index: number, count: number): string =>
  names[index]?.slice(0, count < 4 ? 3 : undefined) ?? '';
const weekdayOf = (epochDay: number): number => modulo(epochDay + 4, 7);
const sundayOf = (epochDay: number): number => epochDay - weekdayOf(epochDay);
const weekSince = (firstDay: number, epochDay: number): number => (sundayOf(epochDay) - sundayOf(firstDay)) / 7 + 1;

/** A week begins on Sunday, and belongs to the year of its Saturday. */
const weekYearOf = ({ epochDay, year }: Moment): number =>
  sundayOf(epochDay) + 6 >= epochDayOf(year + 1, 1, 1) ? year + 1 : year;

function fieldText(letter: string, count: number, moment: Moment): string {
  switch (letter) {
    case 'G':
      return moment.year > 0 ? 'AD' : 'BC';
    case 'y':
    case 'Y': {
      const year = letter === 'Y' ? weekYearOf(moment) : moment.year > 0 ? moment.year : 1 - moment.year;
      return pad(count === 2 ? year % 100 : year, count);
    }
    case 'M':
    case 'L':
      return count < 3 ? pad(moment.month, count) : named(MONTHS, moment.month - 1, count);
    case 'E':
      return named(WEEKDAYS, weekdayOf(moment.epochDay), count);
    case 'a':
      return moment.millisOfDay < 43_200_000 ? 'AM' : 'PM';
    case 'z':
      return count < 4 ? 'UTC' : 'Coordinated Universal Time';
    case 'Z':
      return '+0000';
    case 'X':
      return 'Z';
    default:
      return pad(fieldNumber(letter, moment), count);
  }
}

function fieldNumber(letter: string, moment: Moment): number {
  const { epochDay, year, month, day, millisOfDay } = moment;
  const hour = Math.floor(millisOfDay / 3_600_000);
  switch (letter) {
    case 'd':
      return day;
    case 'H':
      return hour;
    case 'm':
      return Math.floor(millisOfDay / 60_000) % 60;
    case 's':
      return Math.floor(millisOfDay / 1000) % 60;
    case 'S':
      return millisOfDay % 1000;
    case 'k':
      return hour || 24;
    case 'K':
      return hour % 12;
    case 'h':
      return hour % 12 || 12;
    case 'u':
      return weekdayOf(epochDay) || 7;
    case 'D':
      return epochDay - epochDayOf(year, 1, 1) + 1;
    case 'F':
      return Math.floor((epochDay - epochDayOf(year, month, 1)) / 7) + 1;
    case 'W':
      return weekSince(epochDayOf(year, month, 1), epochDay);
    default:
      return weekSince(epochDayOf(weekYearOf(moment), 1, 1), epochDay);
  }
}
