import type { Tuple } from '../protocol/tuple.js';
import { parseArray } from '../types/arrays.js';
import { rootType } from '../types/mapping.js';
import type { RelationShape } from './relation-shape.js';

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
    this.addAll(labels);
  }

  /** Returns whether any of the labels is new. */
  addAll(labels: readonly (string | null)[]): boolean {
    return (
      labels.filter((label) => label !== null && this.add(Buffer.from(label), 0, Buffer.byteLength(label))).length > 0
    );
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

interface WatchedColumn {
  readonly name: string;
  readonly cell: number;
  readonly isArray: boolean;
  readonly labels: Labels;
  /** For each label, how many transactions before the catalog's reading it got its name. */
  readonly ages: Map<string, number>;
  leastAge: number;
}

/** A row cannot have been written with a label that got its name later, so it had another label by that name. */
function hasLaterLabel(column: WatchedColumn, row: Tuple, rowAge: number): boolean {
  const { cell, isArray, ages, leastAge } = column;
  if (rowAge <= leastAge || cell >= row.length || row.start(cell) < 0) return false;
  const text = row.text(cell) as string;
  const labels = isArray ? parseArray(text) : [text];
  if (!Array.isArray(labels) || !labels.some((label) => label !== null && (ages.get(label) ?? rowAge) < rowAge))
    return false;
  column.leastAge = Number.POSITIVE_INFINITY;
  return true;
}

function hasNewLabel({ cell, isArray, labels }: WatchedColumn, row: Tuple): boolean {
  const start = cell < row.length ? row.start(cell) : -1;
  if (start < 0) return false;
  if (!isArray) return labels.add(row.bytes, start, row.end(cell));
  const elements = parseArray(row.text(cell) as string);
  return Array.isArray(elements) && labels.addAll(elements);
}

/** The stream does not announce a new label of an enum, so the first row that has it must bring the schema up to date. */
export class EnumLabelWatch {
  private readonly watched: readonly WatchedColumn[];
  private readonly nextXid: number;

  /** `nextXid` is as of the catalog's reading. */
  constructor({ cells }: RelationShape, nextXid: bigint) {
    this.nextXid = Number(BigInt.asUintN(32, nextXid));
    this.watched = cells.flatMap(({ name, type, isComputed }, cell) => {
      const { element } = rootType(type);
      const { labels, labelXids } = rootType(element ?? type);
      if (!labels || isComputed) return [];
      const ages = new Map(labels.map((label, index) => [label, (this.nextXid - (labelXids[index] as number)) >>> 0]));
      const leastAge = [...ages.values()].reduce((least, age) => Math.min(least, age), Number.POSITIVE_INFINITY);
      return { name, cell, isArray: element !== null, labels: new Labels(labels), ages, leastAge };
    });
  }

  /** True once for each label, since one that has been renamed meanwhile will never be found in the catalog. */
  findsNewLabel(row: Tuple, xid: number): boolean {
    let isNew = false;
    for (const column of this.watched) if (this.isUnknown(column, row, xid)) isNew = true;
    return isNew;
  }

  columnsWithNewLabels(row: Tuple, xid: number): string[] {
    return this.watched.filter((column) => this.isUnknown(column, row, xid)).map(({ name }) => name);
  }

  /** Transaction ids wrap around, and the age of one that began after the reading is negative. */
  private isUnknown(column: WatchedColumn, row: Tuple, xid: number): boolean {
    return hasNewLabel(column, row) || hasLaterLabel(column, row, (this.nextXid - xid) | 0);
  }
}
