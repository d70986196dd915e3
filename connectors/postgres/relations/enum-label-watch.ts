import type { Tuple } from '../protocol/tuple.js';
import type { PgColumn } from '../server/catalog.js';
import { rootType } from '../types/mapping.js';

function hashOf(bytes: Buffer, start: number, end: number): number {
  let hash = 0;
  for (let at = start; at < end; at++) hash = (hash * 31 + (bytes[at] as number)) & 0xffffff;
  return hash;
}

function isAt(label: Buffer, bytes: Buffer, start: number, end: number): boolean {
  if (label.length !== end - start) return false;
  for (let at = 0; at < label.length; at++) if (label[at] !== bytes[start + at]) return false;
  return true;
}

/** A set that is asked about bytes, so that a row costs no string. */
class Labels {
  private readonly byHash = new Map<number, Buffer[]>();

  constructor(labels: readonly string[]) {
    for (const label of labels) this.add(Buffer.from(label), 0, Buffer.byteLength(label));
  }

  /** Returns whether the label is new. */
  add(bytes: Buffer, start: number, end: number): boolean {
    const hash = hashOf(bytes, start, end);
    const alike = this.byHash.get(hash);
    if (alike) for (const label of alike) if (isAt(label, bytes, start, end)) return false;
    this.byHash.set(hash, [...(alike ?? []), Buffer.from(bytes.subarray(start, end))]);
    return true;
  }
}

/** The stream does not announce a new label of an enum, so the first row that has it must bring the schema up to date. */
export class EnumLabelWatch {
  private readonly watched: readonly { readonly cell: number; readonly labels: Labels }[];

  /** `columns` are those of the tuples, in order. */
  constructor(columns: readonly PgColumn[]) {
    this.watched = columns.flatMap(({ type }, cell) => {
      const { labels } = rootType(type);
      return labels ? [{ cell, labels: new Labels(labels) }] : [];
    });
  }

  /** True once for each label, since one that has been renamed meanwhile will never be found in the catalog. */
  findsNewLabel(row: Tuple): boolean {
    let isNew = false;
    for (const { cell, labels } of this.watched) {
      const start = cell < row.length ? row.start(cell) : -1;
      if (start >= 0 && labels.add(row.bytes, start, row.end(cell))) isNew = true;
    }
    return isNew;
  }
}
