// Looks through a JSON string four bytes at a time. A word is those bytes, read as a little-endian integer.

export const TOP_BITS = 0x80808080;

/**
 * Sets the top bit of each byte that is a quote, a backslash or a control character. A subtraction sets it in a byte that
 * is smaller, and its borrow may mark higher bytes too, so only the lowest mark is exact.
 */
export function escapeMarks(word: number): number {
  const controls = word - 0x20202020;
  const quotes = (word ^ 0x22222222) - 0x01010101;
  const backslashes = (word ^ 0x5c5c5c5c) - 0x01010101;
  return (controls | quotes | backslashes) & ~word & TOP_BITS;
}

/** How many bytes come before the lowest mark. There must be one. */
export const bytesBeforeMark = (marks: number): number => (31 - Math.clz32(marks & -marks)) >> 3;
