package penstock.host.wire;

/** The byte before each value. src/jvm/wire/format.ts has the same numbers, and describes the format. */
final class Tag {
  static final byte NULL = 0;
  static final byte FALSE = 1;
  static final byte TRUE = 2;
  static final byte INT8 = 3;
  static final byte INT16 = 4;
  static final byte INT32 = 5;
  static final byte INT64 = 6;
  static final byte FLOAT32 = 7;
  static final byte FLOAT64 = 8;
  static final byte STRING = 9;
  static final byte BYTES = 10;
  static final byte DECIMAL = 11;
  static final byte ARRAY = 12;
  static final byte MAP = 13;
  static final byte STRUCT = 14;

  /** In place of a schema's id. */
  static final int NO_SCHEMA = -1;
  static final int SERIALIZED = -2;
  static final int AS_DECLARED = -3;

  /** In place of the length of a record's headers, if they are those of the record before. */
  static final int SAME_HEADERS = -1;

  private Tag() {}
}
