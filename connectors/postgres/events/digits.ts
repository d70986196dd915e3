import type { ValueSink } from 'penstock/api';

const ZERO = 0x30;
const BILLION = 1_000_000_000;

function writeSmall(bytes: Buffer, at: number, value: number, width: number): number {
  let rest = value | 0;
  for (let place = at + width - 1; place >= at; place--) {
    const next = (rest / 10) | 0;
    bytes[place] = ZERO + rest - next * 10;
    rest = next;
  }
  return at + width;
}

function digitCount(value: number): number {
  let count = 1;
  for (let limit = 10; value >= limit; limit *= 10) count++;
  return count;
}

/** Writes a whole number that is not negative, and returns where it ends. */
export function writeDigits(bytes: Buffer, at: number, value: number | bigint): number {
  if (typeof value === 'bigint') return at + bytes.write(value.toString(), at, 'latin1');
  if (value < BILLION) return writeSmall(bytes, at, value, digitCount(value));
  const high = Math.floor(value / BILLION);
  return writeSmall(bytes, writeSmall(bytes, at, high, digitCount(high)), value - high * BILLION, 9);
}

/** Spells a time in three units from one set of digits, which it keeps until the time changes. */
export class TimeDigits {
  private readonly bytes = Buffer.alloc(24);
  private micros = Number.NaN;
  private length = 0;

  emit(micros: number, unit: 'ms' | 'us' | 'ns', sink: ValueSink): void {
    // Only a replication origin can give a commit such a time.
    if (micros < 1000) {
      sink.value(unit === 'ms' ? BigInt(Math.floor(micros / 1000)) : BigInt(micros) * (unit === 'us' ? 1n : 1000n));
      return;
    }
    if (micros !== this.micros) {
      this.micros = micros;
      this.length = writeDigits(this.bytes, 0, micros);
      writeSmall(this.bytes, this.length, 0, 3);
    }
    sink.integerText(this.bytes, 0, this.length + (unit === 'ms' ? -3 : unit === 'us' ? 0 : 3));
  }
}
