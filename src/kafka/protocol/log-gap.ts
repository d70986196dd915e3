import type { LogGap } from '../../api/report.js';
import type { Position } from './addresses.js';

export function newGap({ topic, partition, offset }: Position, cause: LogGap['cause'], resumedAt: bigint): LogGap {
  return {
    topic,
    partition,
    cause,
    offset: String(offset),
    resumedAt: String(resumedAt),
    time: new Date().toISOString(),
  };
}
