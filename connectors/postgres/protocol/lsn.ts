/** A position in the WAL: a number while that is exact, else a bigint. Each has one form, so `===` and `<` work. */
export type Lsn = number | bigint;

export function toLsn(value: bigint): Lsn {
  return value <= Number.MAX_SAFE_INTEGER ? Number(value) : value;
}

export function readLsn(bytes: Buffer, at: number): Lsn {
  const high = bytes.readUInt32BE(at);
  return high < 2 ** 21 ? high * 2 ** 32 + bytes.readUInt32BE(at + 4) : bytes.readBigUInt64BE(at);
}

/** Reads Postgres's spelling, such as `16/B374D848`. */
export function parseLsn(text: string): Lsn {
  const [high = '', low = ''] = text.split('/');
  return toLsn(BigInt(`0x${high}${low.padStart(8, '0')}`));
}

export function formatLsn(lsn: Lsn): string {
  const value = BigInt(lsn);
  return `${(value >> 32n).toString(16)}/${(value & 0xffffffffn).toString(16)}`.toUpperCase();
}

export function laterLsn(one: Lsn, other: Lsn): Lsn {
  return one > other ? one : other;
}
