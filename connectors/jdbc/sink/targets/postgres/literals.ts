import { jdbcError } from '../../../common/error-codes.js';
import { arrayLiteral } from '../../values/encoder.js';
import type { RowCells } from '../target.js';

const [NUL, QUOTE, APOSTROPHE, COMMA, BACKSLASH] = [0x00, 0x22, 0x27, 0x2c, 0x5c];
const SPECIAL = Uint8Array.from({ length: 256 }, (_, code) => +[NUL, QUOTE, APOSTROPHE, BACKSLASH].includes(code));
const NULL_WORD = Buffer.from('NULL').readUInt32BE();

/** A longer column has long texts, for which the engine's own searching and copying are quicker. */
const MAX_COPIED_BYTES = 128 * 1024;
const given = Buffer.allocUnsafeSlow(MAX_COPIED_BYTES);
/** A NULL grows the most: from its separator to five bytes. */
const escaped = Buffer.allocUnsafeSlow(5 * MAX_COPIED_BYTES);

export function literal(text: string): string {
  if (text.includes('\0'))
    throw jdbcError.JDBC_VALUE_DOES_NOT_FIT('Postgres cannot store the character U+0000 in text');
  return `'${text.replaceAll("'", "''")}'`;
}

/** The elements in one pass over their bytes, with no string for each. Null if they are too long, or one has a NUL. */
function shortElements(cells: RowCells): string | null {
  const joined = `${cells.join('\0')}\0`;
  if (joined.length > MAX_COPIED_BYTES || Buffer.byteLength(joined) > MAX_COPIED_BYTES) return null;
  const length = given.write(joined);
  let from = 0;
  let at = 0;
  for (const cell of cells) {
    if (cell === null) {
      at = escaped.writeUInt32BE(NULL_WORD, at);
    } else {
      escaped[at++] = QUOTE;
      for (let byte = given[from] as number; byte !== NUL; byte = given[++from] as number) {
        if (SPECIAL[byte] !== 0) escaped[at++] = byte === APOSTROPHE ? APOSTROPHE : BACKSLASH;
        escaped[at++] = byte;
      }
      escaped[at++] = QUOTE;
    }
    escaped[at++] = COMMA;
    from++;
  }
  return from === length ? escaped.toString('utf8', 0, at - 1) : null;
}

/** One column of the rows, as an SQL string that holds an array. */
export function columnLiteral(rows: readonly RowCells[], column: number): string {
  const cells = rows.map((row) => row[column] ?? null);
  const elements = shortElements(cells);
  return elements === null ? literal(arrayLiteral(cells)) : `'{${elements}}'`;
}
