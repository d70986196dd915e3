import type { LiveTable } from '../../api/index.js';
import type { ProgressMeter } from '../progress-meter.js';
import type { VerifyRequest } from './report.js';
import type { RoundTrip } from './round-trip.js';
import type { RunningSource } from './running-source.js';

/** What both kinds of verification work with. */
export interface VerificationContext {
  readonly request: VerifyRequest;
  readonly source: RunningSource;
  readonly trip: RoundTrip;
  readonly meter: ProgressMeter;
  readonly signal: AbortSignal;
  /** Aborts `signal`, and with it whatever the source is waiting for. */
  abort(reason: unknown): void;
}

export const isIgnored = ({ ignore }: VerifyRequest, table: LiveTable, column: string): boolean =>
  ignore.some((name) => `.${table.name}.${column}`.endsWith(`.${name}`));
