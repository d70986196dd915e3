import type { Duplex } from 'node:stream';
import type { CellFinder } from '../result.js';

const DATA_ROW = 0x44;
const HEADER_BYTES = 5;

export const findCells: CellFinder = (bytes, start, cells, base, width) => {
  let at = start + 2;
  for (let cell = base; cell < base + 2 * width; cell += 2) {
    const length = bytes.readInt32BE(at);
    at += 4;
    cells[cell] = length < 0 ? -1 : at;
    if (length > 0) at += length;
    cells[cell + 1] = at;
  }
};

/**
 * Takes the rows off an idle client's socket before pg would turn them into strings. pg still gets every other
 * message, so its queries start, end and fail as usual. The bytes given to `onRow` are never reused.
 */
export function takeDataRows(socket: Duplex, onRow: (bytes: Buffer, start: number, end: number) => void): void {
  const [parse, ...others] = socket.listeners('data') as ((chunk: Buffer) => void)[];
  if (!parse || others.length > 0) throw new Error('This version of pg does not read its socket as expected');
  let pending: Buffer[] = [];
  let missing = 0;

  const split = (bytes: Buffer): void => {
    for (let at = 0; at < bytes.length; ) {
      const end = at + (bytes.length - at < HEADER_BYTES ? HEADER_BYTES : 1 + bytes.readUInt32BE(at + 1));
      if (end > bytes.length) {
        pending = [bytes.subarray(at)];
        missing = end - bytes.length;
        return;
      }
      if (bytes[at] === DATA_ROW) onRow(bytes, at + HEADER_BYTES, end);
      else parse(bytes.subarray(at, end));
      at = end;
    }
  };

  const receive = (chunk: Buffer): void => {
    let rest = chunk;
    // Only the message that straddles two reads is copied.
    while (missing > 0 && rest.length > 0) {
      const part = rest.subarray(0, missing);
      pending.push(part);
      missing -= part.length;
      rest = rest.subarray(part.length);
      if (missing === 0) split(Buffer.concat(pending.splice(0)));
    }
    split(rest);
  };

  socket.off('data', parse).on('data', (chunk: Buffer) => {
    try {
      receive(chunk);
    } catch (error) {
      socket.destroy(error as Error);
    }
  });
}
