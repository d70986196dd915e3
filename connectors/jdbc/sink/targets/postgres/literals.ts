import { jdbcError } from '../../../common/error-codes.js';
import { arrayLiteral } from '../../values/encoder.js';
import type { RowCells } from '../target.js';

const [NUL, QUOTE, APOSTROPHE, COMMA, BACKSLASH] = [0x00, 0x22, 0x27, 0x2c, 0x5c];
const SPECIAL = Uint8Array.from({ length: 128 }, (_, code) => +[NUL, QUOTE, APOSTROPHE, BACKSLASH].includes(code));
/** For a longer text, the engine's own searching and copying are quicker. */
const MAX_COPIED_LENGTH = 256;

const NULL_WORD = Buffer.from('NULL').readUInt32BE();

const scratch = Buffer.allocUnsafeSlow(256 * 1024);

export function literal(text: string): string {
  if (text.includes('\0'))
    throw jdbcError.JDBC_VALUE_DOES_NOT_FIT('Postgres cannot store the character U+0000 in text');
  return `'${text.replaceAll("'", "''")}'`;
}

/** Gives the position after the element, or -1 if it is not ASCII or cannot be sent. */
function copyElement(cell: string, start: number): number {
  let at = start;
  scratch[at++] = QUOTE;
  for (let index = 0; index < cell.length; index++) {
    const code = cell.charCodeAt(index);
    if (code >= SPECIAL.length || code === NUL) return -1;
    if (SPECIAL[code]) scratch[at++] = code === APOSTROPHE ? APOSTROPHE : BACKSLASH;
    scratch[at++] = code;
  }
  scratch[at++] = QUOTE;
  return at;
}

/** The elements in one pass and with no string for each. Null for a column that is not all short ASCII texts. */
function shortElements(rows: readonly RowCells[], column: number): string | null {
  let at = 0;
  for (const row of rows) {
    const cell = row[column] ?? null;
    if (at > scratch.length - 4 * MAX_COPIED_LENGTH || (cell !== null && cell.length > MAX_COPIED_LENGTH)) return null;
    if (at > 0) scratch[at++] = COMMA;
    if (cell === null) at = scratch.writeUInt32BE(NULL_WORD, at);
    else at = copyElement(cell, at);
    if (at < 0) return null;
  }
  return scratch.toString('latin1', 0, at);
}

/** One column of the rows, as an SQL string that holds an array. */
export function columnLiteral(rows: readonly RowCells[], column: number): string {
  const elements = shortElements(rows, column);
  return elements === null ? literal(arrayLiteral(rows.map((row) => row[column] ?? null))) : `'{${elements}}'`;
}
