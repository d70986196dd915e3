// Optional: a source's state that is too big for an offset.

/** Keep each entry under half a megabyte. */
export interface StateEntry {
  readonly key: string;
  /** Null removes the entry. The function is called at storing, unless a later entry has replaced this one by then. */
  readonly value: (() => Uint8Array) | null;
}

export interface StateChanges {
  /**
   * Stored in a compacted topic with the offsets: in their transaction under exactly-once, and otherwise just before
   * them. So a crash may leave the state ahead of the offsets, but never ahead of the acknowledged records.
   */
  readonly state?: readonly StateEntry[];
}

export interface StateContext {
  /** The state that this connector's tasks have stored. A reset of the offsets leaves it as it is. */
  storedState(): Promise<ReadonlyMap<string, Uint8Array>>;
}
