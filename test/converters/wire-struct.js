// A lazy struct that gives each field in the cheap form in which a database's row would.
import { Decimal, LazyStruct, Struct } from 'penstock/api';
import { parseFloat32 } from '#src/api/values.js';

/** The text amid other bytes, as in a message from a database. */
function slice(text) {
  const bytes = Buffer.from(`1"${text}5e"`);
  return [bytes, 2, bytes.length - 3];
}

/** Of two texts that are equally near, a database prints the even one, and `toPrecision` the larger. */
function shortestText(value, type) {
  if (Object.is(value, -0)) return '-0';
  if (type === 'float64' || !Number.isFinite(value)) return String(value);
  for (let digits = 1; ; digits++) {
    const format = new Intl.NumberFormat('en', {
      maximumSignificantDigits: digits,
      roundingMode: 'halfEven',
      useGrouping: false,
    });
    const text = format.format(value.toPrecision(60));
    if (parseFloat32(text) === value) return String(Number(text));
  }
}

export class WireStruct extends LazyStruct {
  constructor(schema, values, constantFields) {
    super();
    Object.assign(this, { schema, values, constantFields });
  }

  emit(index, sink) {
    const value = this.values[index];
    const { type } = this.schema.fields[index].schema;
    const number = Number(value instanceof Decimal ? value.unscaled : type.startsWith('int') && value);
    if (value === null) sink.value(null);
    else if (type === 'string') sink.utf8(...slice(value));
    else if (type.startsWith('float')) sink.floatText(...slice(shortestText(value, type)));
    else if (type.startsWith('int') && index % 2 === 0 && Number.isSafeInteger(number)) sink.integer(number);
    else if (type.startsWith('int')) sink.integerText(...slice(value));
    else if (value instanceof Decimal && Number.isSafeInteger(number)) sink.unscaled(number);
    else sink.value(value);
  }
}

export function rebuild(Kind, struct, constantFields) {
  const values = struct.schema.fields.map((_, index) => struct.at(index));
  return new Kind(
    struct.schema,
    values.map((value) => (value instanceof Struct ? rebuild(Kind, value, null) : value)),
    constantFields,
  );
}
