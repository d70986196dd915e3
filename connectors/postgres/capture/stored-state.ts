// The capture state travels with the offset, so that the two are stored, reset and moved together.
import { createHash } from 'node:crypto';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { ConnectError, type ConnectorContext, type OffsetMap, type SourceOffset } from 'penstock/api';
import { refuseLaterVersion, versionOf } from '../../shared/later-version.js';
import { partitionOf, TABLES_MEMBER } from '../position/stored-offset.js';
import type { CaptureState } from './state.js';

const VERSION = 'v1;';
/** Under exactly-once every transaction writes the offset, so a larger state is stored apart, and only when it changes. */
const MAX_INLINE_LENGTH = 4096;
/** Well within a Kafka record. */
const PART_LENGTH = 500_000;
const MAX_STATE_BYTES = 256 << 20;
/** Which of the two sets of parts holds the state, how many parts it has, and their digest. */
const REFERENCE = /^@([01]),(\d+),(.+)$/;

const digestOf = (text: string): string => createHash('sha256').update(text).digest('base64url').slice(0, 12);

export class StoredState {
  /** Parts that must be stored before `member` is. */
  unstoredParts: readonly SourceOffset[] = [];
  private last: { readonly state: CaptureState; readonly member: OffsetMap } | null = null;
  /** The sets take turns, so that the one which the stored offset names is never overwritten. */
  private set = 1;

  constructor(private readonly topicPrefix: string) {}

  /** Null for an offset of Debezium's, or of Penstock 0.1. */
  async read(offset: OffsetMap | null, context: Pick<ConnectorContext, 'storedOffset'>): Promise<CaptureState | null> {
    const member = offset?.[TABLES_MEMBER];
    if (member === undefined || member === null) return null;
    refuseLaterVersion(TABLES_MEMBER, versionOf(member), versionOf(VERSION));
    let text = String(member).slice(VERSION.length);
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
      if (digest && digestOf(text) !== digest) throw new SyntaxError('Its parts are missing');
      const json = inflateRawSync(Buffer.from(text, 'base64'), { maxOutputLength: MAX_STATE_BYTES });
      const state: CaptureState = JSON.parse(json.toString());
      this.last = { state, member: { [TABLES_MEMBER]: member } };
      return state;
    } catch (cause) {
      throw new ConnectError(
        `The member "${TABLES_MEMBER}" of the offset is damaged, or was copied without the connector's other offsets. ` +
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
      text = `@${this.set},${this.unstoredParts.length},${digestOf(text)}`;
    }
    this.last = { state, member: { [TABLES_MEMBER]: VERSION + text } };
    return this.last.member;
  }

  private partition(index: number): OffsetMap {
    return { ...partitionOf(this.topicPrefix), [TABLES_MEMBER]: `${this.set}.${index}` };
  }
}
