/** A new set of constant fields costs an encoder about as much as writing the fields this many times. */
const WORTHWHILE_STREAK = 64;

/** The constant fields of a series of structs, some of which stay the same only for a streak, such as a transaction. */
export class ConstantFields<Cause> {
  private readonly always: ReadonlySet<number>;
  private current: ReadonlySet<number>;
  private cause: Cause | undefined;
  private streak = 0;

  constructor(
    always: readonly number[],
    private readonly inStreaks: readonly number[],
  ) {
    this.always = new Set(always);
    this.current = this.always;
  }

  /** The constant fields of the next struct. `cause` must decide the values of all that are constant in streaks. */
  next(cause: Cause): ReadonlySet<number> {
    if (cause !== this.cause) {
      this.cause = cause;
      this.streak = 0;
      this.current = this.always;
    } else if (++this.streak === WORTHWHILE_STREAK) {
      this.current = new Set([...this.always, ...this.inStreaks]);
    }
    return this.current;
  }
}
