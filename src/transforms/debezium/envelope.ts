import { type ConnectRecord, Struct } from '../../api/index.js';

/** The record's value if it is a change event. Tombstones, heartbeats, logical messages and the like give null. */
export function envelopeOf({ valueSchema, value }: ConnectRecord): Struct | null {
  return value instanceof Struct && valueSchema?.name?.endsWith('.Envelope') ? value : null;
}
