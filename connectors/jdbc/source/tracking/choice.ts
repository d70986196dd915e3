import { IdTracker } from './ids.js';
import { TimestampTracker } from './timestamps.js';
import type { Tracker, TrackerInput } from './tracker.js';
import { XminTracker } from './xmin.js';

/** `saved` must be from a tracker of the same mode. */
export function trackerFor(input: TrackerInput<unknown>): Tracker {
  const { tracksTimestamps, tracksIds } = input.options;
  const Kind = tracksTimestamps ? TimestampTracker : tracksIds ? IdTracker : XminTracker;
  return new Kind(input as TrackerInput<never>);
}
