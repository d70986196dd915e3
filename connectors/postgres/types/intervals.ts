import {
  type CodecContext,
  codecWithZero,
  fromText,
  INT64_MAX,
  INT64_MIN,
  literalsLike,
  type PgCodec,
  reportLoss,
  semantic,
  unreadable,
  unrepresentable,
} from './codec.js';

const ISO_INTERVAL =
  /^P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?\d+)(?:\.(\d{1,6}))?S)?)?$/;
/** A month counts as a twelfth of 365.25 days. */
const SECONDS_IN = { years: 31_557_600n, months: 2_629_800n, days: 86_400n, hours: 3600n, minutes: 60n };
const AS_STRING = 'Set interval.handling.mode=string';
const INFINITE_MICROS = new Map([
  ['infinity', INT64_MAX],
  ['-infinity', INT64_MIN],
]);

/** Each part has its own sign. `micros` holds the seconds too. */
type IntervalParts = Record<keyof typeof SECONDS_IN | 'micros', number>;

export function parseInterval(context: CodecContext, text: string): IntervalParts {
  if (INFINITE_MICROS.has(text)) {
    throw unrepresentable(context, 'an interval that is not finite', 'Set time.precision.mode=adaptive');
  }
  const [, years = 0, months = 0, days = 0, hours = 0, minutes = 0, seconds = '0', fraction = ''] =
    ISO_INTERVAL.exec(text) ?? unreadable(context, 'an interval');
  const micros = Number(seconds + fraction.padEnd(6, '0'));
  return { years: +years, months: +months, days: +days, hours: +hours, minutes: +minutes, micros };
}

function intervalMicros(context: CodecContext, text: string): bigint {
  const parts = parseInterval(context, text);
  // Postgres takes a day to equal 24 hours, but a month to equal 30 days, which is not its length here.
  if (context.isKey && (parts.years !== 0 || parts.months !== 0)) {
    reportLoss(context, 'a key with months or years, which have no length in microseconds', AS_STRING);
  }
  let micros = BigInt(parts.micros);
  for (const [unit, seconds] of Object.entries(SECONDS_IN)) {
    micros += BigInt(parts[unit as keyof typeof SECONDS_IN]) * seconds * 1_000_000n;
  }
  if (micros > INT64_MIN && micros < INT64_MAX) return micros;
  throw unrepresentable(context, 'an interval of over 292,000 years', AS_STRING);
}

function intervalText(context: CodecContext, text: string): string {
  const { years, months, days, hours, minutes, micros } = parseInterval(context, text);
  const seconds = (micros / 1_000_000).toFixed(6).replace(/\.?0+$/, '');
  return `P${years}Y${months}M${days}DT${hours}H${minutes}M${seconds}S`;
}

export function intervalCodec(context: CodecContext): PgCodec {
  if (context.settings['interval.handling.mode'] === 'numeric') {
    const emit = fromText((text) => INFINITE_MICROS.get(text) ?? intervalMicros(context, text));
    return codecWithZero(semantic('int64', 'time.MicroDuration'), emit, literalsLike(ISO_INTERVAL), 'PT0S');
  }
  const emit = fromText((text) => (INFINITE_MICROS.has(text) ? text : intervalText(context, text)));
  return codecWithZero(semantic('string', 'time.Interval'), emit, literalsLike(ISO_INTERVAL), 'PT0S');
}
