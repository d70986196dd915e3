import { ConnectError } from 'penstock/api';

/** To pass over what a later Penstock stored could lose or repeat rows. */
export function refuseLaterVersion(member: string, found: number, known: number): void {
  if (!(found > known)) return;
  throw new ConnectError(
    `The member "${member}" of the offset is from a later version of Penstock (format ${found}, and this one reads ` +
      `${known}). Upgrade this worker, or store the offset without that member.`,
  );
}

/** The number in a text that begins as `v1;` does, or NaN. */
export const versionOf = (text: unknown): number => Number(/^v(\d+);/.exec(String(text))?.[1]);
