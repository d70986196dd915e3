import type { Position } from '../protocol/addresses.js';

// Other clients store what they like beside an offset, so only a text with this prefix is read.
const PREFIX = 'penstock?';

type OffsetMetadata = Pick<Position, 'tag'>;

export function encodeOffsetMetadata({ tag }: OffsetMetadata): string {
  return tag === undefined ? '' : `${PREFIX}${new URLSearchParams({ tag })}`;
}

export function decodeOffsetMetadata(text: string | null): OffsetMetadata {
  const tag = text?.startsWith(PREFIX) ? new URLSearchParams(text.slice(PREFIX.length)).get('tag') : null;
  return tag === null ? {} : { tag };
}
