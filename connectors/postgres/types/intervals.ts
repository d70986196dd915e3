import { type Codec, codecWithZero, fromText, type Site, semantic, unrepresentable } from './codec.js';

const ISO_INTERVAL = /^P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?[\d.]+)S)?)?$/;
/** A month counts as a twelfth of 365.25 days. */
const SECONDS_IN = { year: 31_557_600n, month: 2_629_800n, day: 86_400n, hour: 3600n, minute: 60n };

function parseInterval(site: Site, text: string) {
  const match = ISO_INTERVAL.exec(text);
  if (!match) throw unrepresentable(site, 'an infinite interval');
  const [, year = '0', month = '0', day = '0', hour = '0', minute = '0', second = '0'] = match;
  return { year, month, day, hour, minute, second };
}

function intervalMicros(site: Site, text: string): bigint {
  const parts = parseInterval(site, text);
  const [whole = '', fraction = ''] = parts.second.split('.');
  let micros = BigInt(whole + fraction.padEnd(6, '0'));
  for (const [unit, seconds] of Object.entries(SECONDS_IN)) {
    micros += BigInt(parts[unit as keyof typeof SECONDS_IN]) * seconds * 1_000_000n;
  }
  if (BigInt.asIntN(64, micros) === micros) return micros;
  throw unrepresentable(site, 'an interval of over 292,000 years', 'Set interval.handling.mode=string');
}

export function intervalCodec(site: Site): Codec {
  if (site.settings['interval.handling.mode'] === 'numeric') {
    const emit = fromText((text) => intervalMicros(site, text));
    return codecWithZero(semantic('int64', 'time.MicroDuration'), emit, ISO_INTERVAL, 'PT0S');
  }
  const emit = fromText((text) => {
    const { year, month, day, hour, minute, second } = parseInterval(site, text);
    return `P${year}Y${month}M${day}DT${hour}H${minute}M${second}S`;
  });
  return codecWithZero(semantic('string', 'time.Interval'), emit, ISO_INTERVAL, 'PT0S');
}
