import { type Logger, messageOf, type SinkCommit } from '../../api/index.js';
import { type ConsumerAssignment, type Position, partitionName } from '../../kafka/index.js';
import type { PartitionProgress } from './partition-progress.js';
import type { SinkWriter } from './sink-writer.js';

export interface TaskCommitsOptions {
  readonly assignment: ConsumerAssignment;
  readonly progress: PartitionProgress;
  readonly writer: SinkWriter;
  readonly log: Logger;
  seek(position: Position): void;
}

/** The commits of one assignment, for a task that has `preCommit`: only what the task says is written is committed. */
export class TaskCommits {
  /** For each partition, where the records begin that the task may not have written. */
  private readonly unwrittenFrom = new Map<string, Position>();

  constructor(private readonly options: TaskCommitsOptions) {}

  /** A position that `auto.offset.reset` chose is committed at once, since it may choose a later one next time. */
  startAt(position: Position, isReset: boolean): void {
    this.unwrittenFrom.set(partitionName(position), position);
    if (isReset && !position.startAt) this.options.progress.allow(position);
  }

  /** Rejects only with an error that fails the task. */
  async commit(): Promise<void> {
    const { assignment, progress, writer } = this.options;
    await writer.inTurn(async () => {
      const offered = progress.positions.filter(({ startAt }) => !startAt);
      if (offered.length === 0 || !assignment.isOwned()) return;
      const chosen = await writer.preCommit(offered).catch((error: unknown) => this.rewind(error));
      await writer.settleRejections();
      this.allow(chosen, offered);
    });
    if (assignment.isOwned()) await progress.commitMoved();
  }

  private allow(chosen: readonly SinkCommit[], offered: readonly Position[]): void {
    const { progress, log } = this.options;
    const limits = new Map(offered.map((position) => [partitionName(position), position]));
    for (const { topic, partition, offset, metadata } of chosen) {
      const name = partitionName({ topic, partition });
      const limit = limits.get(name);
      if (!limit || offset > limit.offset || offset < 0n) {
        log.warn(
          `The task's offset ${offset} of ${name} is not committed, since the task has not been given the records before it.`,
        );
        continue;
      }
      // The leader epoch is that of the last record read, so it says nothing of an earlier offset.
      const position = offset === limit.offset ? limit : { topic, partition, offset, topicId: limit.topicId };
      // The task may have sought further back during the call.
      if (offset <= (progress.positionOf(position) as Position).offset) this.unwrittenFrom.set(name, position);
      progress.allow(metadata ? { ...position, metadata } : position);
    }
  }

  private rewind(error: unknown): [] {
    const { log, seek } = this.options;
    log.error(`The task could not flush, so its records since the last commit come again: ${messageOf(error)}`);
    for (const position of [...this.unwrittenFrom.values()]) seek(position);
    return [];
  }
}
