import type pg from 'pg';
import type { JdbcColumn, JdbcColumnKind } from '../../db/dialect.js';
import type { CellFinder } from '../../db/result.js';

/** By type OID. Every other type is sent as the server's text. */
const KINDS: Readonly<Record<number, JdbcColumnKind>> = {
  16: 'boolean',
  17: 'hexBytes',
  20: 'int64',
  21: 'int16',
  23: 'int32',
  26: 'int64',
  700: 'float32',
  701: 'float64',
  790: 'money',
  1082: 'date',
  1083: 'time',
  1114: 'datetime',
  1184: 'instant',
  1266: 'zonedTime',
  1560: 'textBits',
  1700: 'decimal',
};

export interface PostgresJdbcColumn extends JdbcColumn {
  readonly field: pg.FieldDef;
}

function limitsOf(kind: JdbcColumnKind, modifier: number): { precision: number; scale: number } {
  if (kind === 'decimal' && modifier >= 4) {
    // The scale is a signed number of 11 bits.
    return { precision: (modifier - 4) >> 16, scale: (((modifier - 4) & 0x7ff) ^ 0x400) - 0x400 };
  }
  if (kind === 'datetime' || kind === 'instant') return { precision: 0, scale: modifier < 0 ? 6 : modifier };
  return { precision: kind === 'textBits' ? Math.max(modifier, 0) : 0, scale: 0 };
}

/** Gives only what a row description says. The dialect's `describe` adds the rest from the catalog. */
export function columnOf(field: pg.FieldDef): PostgresJdbcColumn {
  const kind = KINDS[field.dataTypeID] ?? 'text';
  const limits = limitsOf(kind, field.dataTypeModifier);
  return {
    field,
    name: field.name,
    kind: kind === 'textBits' && limits.precision === 1 ? 'boolean' : kind,
    type: String(field.dataTypeID),
    ...limits,
    nullable: true,
    autoIncrement: false,
    pageable: true,
  };
}

export const findCells: CellFinder = (bytes, start, cells, base, width) => {
  let at = start + 2;
  for (let cell = base; cell < base + 2 * width; cell += 2) {
    const length = bytes.readInt32BE(at);
    at += 4;
    cells[cell] = length < 0 ? -1 : at;
    if (length > 0) at += length;
    cells[cell + 1] = at;
  }
};
