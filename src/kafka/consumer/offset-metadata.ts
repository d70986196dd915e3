import type { LogGap } from '../../api/report.js';
import type { Position, TopicPartition } from '../protocol/addresses.js';

// Other clients store what they like beside an offset, so only a text with this prefix is read.
const PREFIX = 'penstock?';
const GAP = /^(retention|truncation|recreation)_(\d+)_(\d+)_(\d{1,15})$/;

/** A position with the gaps that its partition has had, which are stored with it so that they outlast a restart. */
export interface CommittedPosition extends Position {
  readonly gaps?: readonly LogGap[];
}

type OffsetMetadata = Pick<CommittedPosition, 'tag' | 'topicId' | 'leaderEpoch' | 'gaps'>;

export function encodeOffsetMetadata(
  { tag, topicId, leaderEpoch, gaps = [] }: OffsetMetadata,
  clusterId: string | null,
): string {
  const fields = new URLSearchParams();
  if (tag !== undefined) fields.set('tag', tag);
  if (topicId !== undefined) fields.set('topic', topicId);
  if (leaderEpoch !== undefined) fields.set('epoch', String(leaderEpoch));
  for (const gap of gaps) fields.append('gap', [gap.cause, gap.offset, gap.resumedAt, Date.parse(gap.time)].join('_'));
  if (fields.size === 0) return '';
  if (clusterId) fields.set('cluster', clusterId);
  return PREFIX + fields;
}

export function decodeOffsetMetadata(
  text: string | null,
  { topic, partition }: TopicPartition,
  clusterId: string | null,
): OffsetMetadata {
  if (!text?.startsWith(PREFIX)) return {};
  const fields = new URLSearchParams(text.slice(PREFIX.length));
  // Tools that mirror a group to another cluster copy this text, and none of it holds there.
  if (clusterId && (fields.get('cluster') ?? clusterId) !== clusterId) return {};
  const [tag, topicId, epoch] = [fields.get('tag'), fields.get('topic'), fields.get('epoch') ?? ''];
  const gaps = fields.getAll('gap').flatMap((gap): LogGap[] => {
    const [, cause, offset = '', resumedAt = '', time] = GAP.exec(gap) ?? [];
    if (!cause) return [];
    return [
      {
        topic,
        partition,
        cause: cause as LogGap['cause'],
        offset,
        resumedAt,
        time: new Date(Number(time)).toISOString(),
      },
    ];
  });
  return {
    ...(tag !== null && { tag }),
    ...(topicId !== null && { topicId }),
    ...(/^\d{1,9}$/.test(epoch) && { leaderEpoch: Number(epoch) }),
    ...(gaps.length > 0 && { gaps }),
  };
}
