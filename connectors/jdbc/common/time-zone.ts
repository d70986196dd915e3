import { DAY_MS } from '#src/support/calendar.js';
import { commonError } from '#src/support/error-codes.js';

const MAX_CACHED_DAYS = 50_000;
const LATEST_DATE_MS = 8.64e15;

function parseOffset(text: string): number | null {
  const match = /^(?:GMT|UTC|Z)?(?:([+-])(\d\d?)(?::?(\d\d))?(?::(\d\d))?)?$/.exec(text);
  if (!match) return null;
  const [, sign, hours = 0, minutes = 0, seconds = 0] = match;
  return (sign === '-' ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

/** A time zone. A local time is given as the milliseconds that it would be since the epoch in UTC. */
export class TimeZone {
  private readonly fixed: number | null;
  private readonly format: Intl.DateTimeFormat | undefined;
  private readonly offsetsByDay = new Map<number, number>();

  constructor(readonly name: string) {
    this.fixed = parseOffset(name);
    if (this.fixed !== null) return;
    try {
      this.format = new Intl.DateTimeFormat('en-US', { timeZone: name, timeZoneName: 'longOffset' });
    } catch {
      throw commonError.INVALID_SETTING('There is no such time zone. Use a name such as Africa/Nairobi, or UTC');
    }
  }

  get isUtc(): boolean {
    return this.fixed === 0;
  }

  toLocal(instant: number): number {
    return instant + this.offsetAt(instant);
  }

  /** Of a local time that happens twice, the later, as in Java. */
  toInstant(local: number): number {
    if (this.fixed !== null) return local - this.fixed;
    const after = this.offsetAt(local + DAY_MS);
    return local - (this.offsetAt(local - after) === after ? after : this.offsetAt(local - DAY_MS));
  }

  /** How far the clocks go back, if this local time happens twice. Otherwise 0. */
  repeatedBy(local: number): number {
    const before = this.offsetAt(local - DAY_MS);
    const after = this.offsetAt(local + DAY_MS);
    return this.offsetAt(local - before) === before && this.offsetAt(local - after) === after ? before - after : 0;
  }

  private offsetAt(instant: number): number {
    if (this.fixed !== null) return this.fixed;
    const day = Math.floor(instant / DAY_MS);
    const offset = this.offsetAtStartOf(day);
    return offset === this.offsetAtStartOf(day + 1) ? offset : this.lookUp(instant);
  }

  private offsetAtStartOf(day: number): number {
    let offset = this.offsetsByDay.get(day);
    if (offset === undefined) {
      if (this.offsetsByDay.size >= MAX_CACHED_DAYS) this.offsetsByDay.clear();
      offset = this.lookUp(day * DAY_MS);
      this.offsetsByDay.set(day, offset);
    }
    return offset;
  }

  private lookUp(instant: number): number {
    const text = this.format?.format(Math.min(Math.floor(instant), LATEST_DATE_MS)) ?? '';
    return parseOffset(text.slice(text.indexOf('GMT'))) ?? 0;
  }
}

export const UTC = new TimeZone('UTC');
