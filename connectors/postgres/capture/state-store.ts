// The capture state travels with the offset, so that the two are stored, reset and moved together.

import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { ConnectorContext, OffsetMap, SourceOffset } from 'penstock/api';
import { partitionOf, TABLES_MEMBER } from '../position/stored-offset.js';
import { digestOf } from './column-changes.js';
import type { CaptureState } from './state.js';

/** Under exactly-once every transaction writes the offset, so a larger state is stored apart, and only when it changes. */
const MAX_INLINE_LENGTH = 4096;
/** A part of this length fits well within a Kafka record. */
const PART_LENGTH = 500_000;
const DIGEST_LENGTH = 12;
const MAX_STATE_BYTES = 256 << 20;
/** Which of the two sets of parts holds the state, how many parts it has, and their digest. */
const REFERENCE = /^@([01]),(\d+),(.+)$/;

export class CaptureStateStore {
  private unstoredParts: SourceOffset[] = [];
  private last: { readonly state: CaptureState; readonly member: OffsetMap } | null = null;
  /** Two sets of parts are written in turn, so that the set which the stored offset names is never overwritten. */
  private set = 1;

  constructor(private readonly topicPrefix: string) {}

  /** Null for an offset of Debezium's, or of Penstock 0.1. */
  async read(offset: OffsetMap | null, context: Pick<ConnectorContext, 'storedOffset'>): Promise<CaptureState | null> {
    const member = TABLES_MEMBER.read(offset);
    if (member === null) return null;
    let text = member;
    const [, set, count, digest] = REFERENCE.exec(text) ?? [];
    if (digest) {
      this.set = Number(set);
      text = '';
      for (let index = 0; index < Number(count); index++) {
        const part = await context.storedOffset(this.partition(index));
        if (!part) break;
        text += part.text;
      }
    }
    try {
      if (digest && digestOf(text, DIGEST_LENGTH) !== digest) throw new SyntaxError('Its parts are missing');
      const json = inflateRawSync(Buffer.from(text, 'base64'), { maxOutputLength: MAX_STATE_BYTES });
      const state: CaptureState = JSON.parse(json.toString());
      this.last = { state, member: TABLES_MEMBER.write(member) };
      return state;
    } catch (cause) {
      throw TABLES_MEMBER.damaged(
        ", or was copied without the connector's other offsets. " +
          'Store the offset without that member, and the tables are taken to be up to date. If partitions go to their ' +
          "root's topic, first set publish.via.partition.root=true.",
        { cause },
      );
    }
  }

  member(state: CaptureState): OffsetMap {
    if (this.last?.state === state) return this.last.member;
    let text = deflateRawSync(JSON.stringify(state)).toString('base64');
    if (text.length > MAX_INLINE_LENGTH) {
      this.set = 1 - this.set;
      this.unstoredParts = Array.from({ length: Math.ceil(text.length / PART_LENGTH) }, (_, index) => ({
        partition: this.partition(index),
        offset: { text: text.slice(index * PART_LENGTH, (index + 1) * PART_LENGTH) },
      }));
      text = `@${this.set},${this.unstoredParts.length},${digestOf(text, DIGEST_LENGTH)}`;
    }
    this.last = { state, member: TABLES_MEMBER.write(text) };
    return this.last.member;
  }

  /** The parts that must be stored before the latest `member` is. Each is returned once. */
  takeUnstoredParts(): SourceOffset[] {
    return this.unstoredParts.splice(0);
  }

  private partition(index: number): OffsetMap {
    return { ...partitionOf(this.topicPrefix), [TABLES_MEMBER.name]: `${this.set}.${index}` };
  }
}
