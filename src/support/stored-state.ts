import type { ConnectError, OffsetMap } from '../api/index.js';
import { commonError } from './error-codes.js';
import { parseObject } from './json.js';

/**
 * A member of a source offset in which Penstock keeps state of its own, with the version of its format. The value is
 * either text after a prefix such as `v1;`, or a JSON object with a `version`. Reading refuses a later version, since
 * ignoring what a later Penstock stored could lose or repeat rows.
 */
export class VersionedMember {
  private readonly prefix: string;

  constructor(
    readonly name: string,
    readonly version = 1,
  ) {
    this.prefix = `v${version};`;
  }

  /** The member, to be spread into an offset. */
  write(text: string): OffsetMap {
    return { [this.name]: this.prefix + text };
  }

  /** The text after the prefix. Null if the member is absent, and empty if it lacks the prefix. */
  read(offset: OffsetMap | null): string | null {
    const value = offset?.[this.name] ?? null;
    if (value === null) return null;
    const text = String(value);
    this.refuseLaterVersion(/^v(\d+);/.exec(text)?.[1]);
    return text.startsWith(this.prefix) ? text.slice(this.prefix.length) : '';
  }

  /** Null if the member is absent. The caller checks the object's other members. */
  readJson<State>(offset: OffsetMap | null): (State & { readonly version?: unknown }) | null {
    const value = offset?.[this.name];
    if (value === undefined) return null;
    const state = parseObject(String(value));
    if (!state) throw this.damaged();
    this.refuseLaterVersion(state.version);
    return state as State & object;
  }

  /** `rest` continues the sentence "The member … is damaged". */
  damaged(rest = '. Store the offset without it.', options?: ErrorOptions): ConnectError {
    return commonError.DAMAGED_OFFSET(`The member "${this.name}" of the offset is damaged${rest}`, options);
  }

  private refuseLaterVersion(found: unknown): void {
    if (!(Number(found) > this.version)) return;
    throw commonError.LATER_VERSION(
      `The member "${this.name}" of the offset is from a later version of Penstock (format ${found}, and this one ` +
        `reads ${this.version}). Upgrade this worker, or store the offset without that member.`,
    );
  }
}
