import type { Value, ValueSink } from '../api/index.js';

/** Replaces a null on its way to another sink, so that a field need not be decoded to learn whether it is one. */
export class DefaultingSink implements ValueSink {
  private target!: ValueSink;

  constructor(readonly fallback: Value) {}

  /** Holds for the next value only. */
  into(target: ValueSink): this {
    this.target = target;
    return this;
  }

  value(value: Value): void {
    this.target.value(value ?? this.fallback);
  }

  integer(value: number): void {
    this.target.integer(value);
  }

  integerText(bytes: Buffer, start: number, end: number): void {
    this.target.integerText(bytes, start, end);
  }

  floatText(bytes: Buffer, start: number, end: number): void {
    this.target.floatText(bytes, start, end);
  }

  utf8(bytes: Buffer, start: number, end: number): void {
    this.target.utf8(bytes, start, end);
  }

  unscaled(value: number): void {
    this.target.unscaled(value);
  }
}
