import type { CellFinder } from '../result.js';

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
