/** `BigDecimal.toString` of `unscaled` × 10^-`scale`: it keeps trailing zeros, as in `1.50`, `1E+3` and `0E-10`. */
export function formatJavaDecimal(unscaled: bigint | number, scale: number): string {
  const sign = unscaled < 0 ? '-' : '';
  const digits = String(unscaled).slice(sign.length);
  if (scale === 0) return sign + digits;
  const exponent = digits.length - 1 - scale;
  if (scale > 0 && exponent >= -6) {
    const padded = digits.padStart(scale + 1, '0');
    return `${sign}${padded.slice(0, -scale)}.${padded.slice(-scale)}`;
  }
  const fraction = digits.length > 1 ? `.${digits.slice(1)}` : '';
  return `${sign}${digits.charAt(0)}${fraction}E${exponent > 0 ? '+' : ''}${exponent}`;
}
