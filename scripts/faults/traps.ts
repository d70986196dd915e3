import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Failpoint, Trap } from '../../src/runtime/source/failpoints.js';
import { tempDirectory } from '../stack/index.js';

/** Sets off the failpoints of the workers that were started with `env`. */
export class Traps {
  private readonly folder = tempDirectory('failpoints').path;
  readonly env = { PENSTOCK_FAILPOINTS: this.folder };

  set(name: Failpoint, trap: Trap): void {
    writeFileSync(join(this.folder, name), JSON.stringify(trap));
  }

  /** The process that has sprung a trap since the last call. */
  takeVictim(): number | undefined {
    const name = readdirSync(this.folder).find((each) => each.startsWith('sprung-'));
    if (name === undefined) return undefined;
    rmSync(join(this.folder, name));
    return Number(name.slice('sprung-'.length));
  }
}
