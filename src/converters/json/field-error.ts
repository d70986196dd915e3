import { DataError, type StructSchema } from '../../api/index.js';

/** A value that cannot be converted, and the path of the field that holds it. */
class FieldError extends DataError {
  constructor(
    readonly path: string,
    readonly reason: string,
  ) {
    super(`Field ${path}: ${reason}`);
    this.name = DataError.name;
  }
}

export function inField(error: unknown, schema: StructSchema, index: number): unknown {
  const name = schema.fields[index]?.name;
  if (!(error instanceof DataError) || name === undefined) return error;
  return error instanceof FieldError
    ? new FieldError(`${name}.${error.path}`, error.reason)
    : new FieldError(name, error.message);
}
