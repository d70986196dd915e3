/** How far a run had come at one moment. */
export interface Sighting {
  readonly atMs: number;
  readonly rows: number;
  readonly cpuMicros: number;
}

export interface Pace {
  readonly rowsPerSecond: number;
  readonly cpuMicrosPerRow: number;
}

/** The pace of a whole run, whose sightings go from no rows to all. */
export const wholePace = (sightings: readonly Sighting[]): Pace =>
  paceBetween(sightings[0] as Sighting, sightings.at(-1) as Sighting);

const EDGE = 0.1;

/**
 * The pace from a tenth of the rows to nine tenths. That leaves out a connector's start and its last, half-empty poll,
 * which would count the more against a worker the shorter its run. The sightings go from no rows to all.
 */
export function steadyPace(sightings: readonly Sighting[], rows: number): Pace {
  const reaching = (share: number): number => sightings.findIndex((sighting) => sighting.rows >= share * rows);
  const [first, last] = [reaching(EDGE), reaching(1 - EDGE)];
  // A tiny run arrives all at once.
  return paceBetween(sightings[Math.min(first, last - 1)] as Sighting, sightings[last] as Sighting);
}

function paceBetween(from: Sighting, to: Sighting): Pace {
  return {
    rowsPerSecond: ((to.rows - from.rows) * 1000) / (to.atMs - from.atMs),
    cpuMicrosPerRow: (to.cpuMicros - from.cpuMicros) / (to.rows - from.rows),
  };
}
