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

  constructor({ cells }: RelationShape) {
    this.watched = cells.flatMap(({ name, type, isComputed }, cell) => {
      const { element } = rootType(type);
      const { labels } = rootType(element ?? type);
      return labels && !isComputed ? [{ name, cell, isArray: element !== null, labels: new Labels(labels) }] : [];
    });
  }

  /** True once for each label, since one that has been renamed meanwhile will never be found in the catalog. */
  findsNewLabel(row: Tuple): boolean {
    let isNew = false;
    for (const column of this.watched) if (hasNewLabel(column, row)) isNew = true;
    return isNew;
  }

  columnsWithNewLabels(row: Tuple): string[] {
    return this.watched.filter((column) => hasNewLabel(column, row)).map(({ name }) => name);
  }
}
