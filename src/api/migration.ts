// Optional: what changes when a connector moves between a JVM worker and Penstock.
import type { ConfigProblem } from './errors.js';
import type { SourceOffset } from './record.js';
import type { Config } from './settings.js';

/** A way in which this connector and the JVM's differ at their defaults. Unlike a risk, it does not fail a check. */
export interface ChangedDefault {
  /** The key that is not set, or null if no key chooses between the two. */
  readonly key: string | null;
  /** The value that keeps things as they are before the move, if one does. */
  readonly value: string | null;
  readonly message: string;
}

export interface MigrationRisks {
  /** The old spellings that take effect here, though the JVM's connector that the config is written for ignores them. */
  ignoredSpellings?(config: Config): readonly ConfigProblem[];

  /** What would change if the JVM's connector took over this config and these offsets, a sentence for each thing. */
  handBackRisks?(config: Config, offsets: readonly SourceOffset[]): readonly (string | ChangedDefault)[];

  /** The same for taking over a config that the JVM's connector runs. By default `handBackRisks` serves both ways. */
  takeoverRisks?(config: Config): readonly (string | ChangedDefault)[];
}
