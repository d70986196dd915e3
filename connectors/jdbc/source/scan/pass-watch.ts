const MAX_INTERRUPTIONS = 3;
const MAX_TIMEOUTS = 5;

/** Tells a read of a table that is getting on, through its failures, from one that would start again without end. */
export class PassWatch {
  private hasOpened = false;
  /** Whether rows were sent after the last position, so that they are sent again if the statement fails. */
  private isPastPosition = false;
  private interruptions = 0;
  private timeouts = 0;

  get wasInterrupted(): boolean {
    return this.interruptions > 0;
  }

  noteOpening(): void {
    this.hasOpened = false;
  }

  /** The table's columns could be read, so it is not locked. */
  noteOpened(): void {
    this.hasOpened = true;
  }

  noteChunk(hasPosition: boolean, isSent: boolean): void {
    if (isSent) this.isPastPosition = !hasPosition;
    if (hasPosition && isSent) this.noteProgress();
  }

  noteEndOfScan(): void {
    this.isPastPosition = false;
  }

  noteProgress(): void {
    this.interruptions = 0;
    this.timeouts = 0;
  }

  /** Returns why the read cannot finish, or null if it is worth another try. */
  noteFailure(isTimeoutOfPass: boolean): string | null {
    if (this.isPastPosition) this.interruptions++;
    else if (isTimeoutOfPass && this.hasOpened) this.timeouts++;
    this.isPastPosition = false;
    if (this.interruptions >= MAX_INTERRUPTIONS) {
      return (
        `Its rows have no order in which a read can resume, so it is one statement, and that was cut short ${MAX_INTERRUPTIONS} ` +
        'times in a row. Give the table a primary key or set key.columns, or raise the limit that ends the statement.'
      );
    }
    if (this.timeouts < MAX_TIMEOUTS) return null;
    return (
      `A statement timed out ${MAX_TIMEOUTS} times in a row before it gave a row. Add an index in the order of the ` +
      "read, or raise query.timeout.ms or the server's own timeout."
    );
  }
}
