import type { ConnectRecord, SinkRecord } from '../../api/index.js';
import { type Outcome, StepFailure } from '../../jvm/plugins/chain.js';
import type { JavaSteps } from './java-steps.js';
import { type Stage, type Step, TransformError } from './steps.js';

/** Few enough that Java works on one slice while the worker reads the one before. */
const RECORDS_PER_SLICE = 256;

/** A record's own failure, to which `errors.tolerance` applies. */
export class FailedRecord {
  constructor(
    readonly stage: Stage,
    readonly className: string,
    readonly error: unknown,
  ) {}

  /** `steps` are those that Java was given. */
  static inJava(steps: readonly Step[], { step: index, error }: StepFailure): FailedRecord {
    const { stage = 'TRANSFORMATION', alias, className = '' } = steps[Math.max(index, 0)] ?? {};
    const isTransform = alias !== undefined && stage === 'TRANSFORMATION';
    return new FailedRecord(stage, className, isTransform ? new TransformError(alias, className, error) : error);
  }
}

/** Null if a transform has dropped the record. */
export type StepResult = ConnectRecord | null | FailedRecord;

/** Gives what `apply` gives once the outage that it has reported is over. */
type Retry = (
  error: unknown,
  apply: () => ConnectRecord | null,
  signal: AbortSignal,
) => Promise<{ readonly result: ConnectRecord | null } | { readonly error: unknown }>;

const isLive = (result: StepResult): result is ConnectRecord => result !== null && !(result instanceof FailedRecord);

export const isAllJava = (step: Step | undefined): boolean => step?.java !== undefined && step.apply === undefined;

/** What the worker knows of a record and Java does not. */
function withMarksOf(original: ConnectRecord, record: ConnectRecord): ConnectRecord {
  const { broadcast, keepsOrder, origin } = original as SinkRecord;
  if (origin) return Object.assign(record, { origin });
  return broadcast || keepsOrder ? { ...record, broadcast, keepsOrder } : record;
}

/** The steps of a pipeline that has some in Java. Records go through them in batches, and cross once for each run of Java steps. */
export class BatchSteps {
  constructor(
    readonly steps: readonly Step[],
    private readonly java: JavaSteps,
    private readonly retry: Retry,
  ) {}

  /** Gives one result for each record, in slices, after the steps from `from` up to `to`. */
  async *slices(
    records: readonly ConnectRecord[],
    signal: AbortSignal,
    from = 0,
    to = this.steps.length,
  ): AsyncGenerator<StepResult[]> {
    const firstInJava = this.steps.findIndex((step, index) => index >= from && step.java);
    const crossing = firstInJava < 0 ? to : Math.min(firstInJava, to);
    const afterCrossing = crossing < to && isAllJava(this.steps[crossing]) ? this.endOfRun(crossing, to) : crossing;
    const sent: { slice: StepResult[]; crossed: Promise<void> }[] = [];
    for (let start = 0; start < records.length; start += RECORDS_PER_SLICE) {
      const slice: StepResult[] = records.slice(start, start + RECORDS_PER_SLICE);
      await this.advance(slice, from, crossing, signal);
      const crossed = this.advance(slice, crossing, afterCrossing, signal);
      // Once an earlier slice has failed, nothing waits for this one.
      crossed.catch(() => {});
      sent.push({ slice, crossed });
    }
    for (const { slice, crossed } of sent) {
      await crossed;
      await this.advance(slice, afterCrossing, to, signal);
      yield slice;
    }
  }

  async one(record: ConnectRecord, signal: AbortSignal, from = 0, to = this.steps.length): Promise<StepResult> {
    const results: StepResult[] = [record];
    await this.advance(results, from, to, signal);
    return results[0] as StepResult;
  }

  private endOfRun(from: number, to: number): number {
    let end = from + 1;
    while (end < to && isAllJava(this.steps[from]) && isAllJava(this.steps[end])) end++;
    return end;
  }

  /** Replaces each record with its result. */
  private async advance(results: StepResult[], from: number, to: number, signal: AbortSignal): Promise<void> {
    for (let index = from; index < to; index = this.endOfRun(index, to)) {
      const step = this.steps[index] as Step;
      const end = this.endOfRun(index, to);
      const here = (each: StepResult[]): Promise<void> => this.applyHere(step, each, signal);
      const inJava = (each: StepResult[]): Promise<void> => this.applyInJava(index, end, each, signal);
      if (!step.java) await here(results);
      else if (!step.apply) await inJava(results);
      else if (step.java.action === 'filter') await applyWhere(results, inJava, step.negate === true, here);
      else await applyWhere(results, here, false, inJava);
    }
  }

  private async applyHere({ apply, className }: Step, results: StepResult[], signal: AbortSignal): Promise<void> {
    for (const [index, record] of results.entries()) {
      if (!apply || !isLive(record)) continue;
      let result: ConnectRecord | null;
      try {
        result = apply(record);
      } catch (error) {
        const outcome = await this.retry(error, () => apply(record), signal);
        if ('error' in outcome) {
          results[index] = new FailedRecord('TRANSFORMATION', className, outcome.error);
          continue;
        }
        result = outcome.result;
      }
      // A transform that builds a new record may leave the origin out.
      const { origin } = record as SinkRecord;
      results[index] =
        result && (result as SinkRecord).origin !== origin ? ({ ...result, origin } as SinkRecord) : result;
    }
  }

  private async applyInJava(from: number, to: number, results: StepResult[], signal: AbortSignal): Promise<void> {
    const first = this.steps.slice(0, from).filter((step) => step.java).length;
    const outcomes = await this.java.apply(results.filter(isLive), first, first + to - from, signal);
    let next = 0;
    for (const [index, original] of results.entries()) {
      if (!isLive(original)) continue;
      const outcome = outcomes[next++] as Outcome;
      results[index] =
        outcome instanceof StepFailure
          ? FailedRecord.inJava(this.steps.slice(from, to), outcome)
          : outcome && withMarksOf(original, outcome);
    }
  }
}

/** For a predicate and a transform on different sides. `filter` drops the records for which the predicate does not hold. */
async function applyWhere(
  results: StepResult[],
  filter: (results: StepResult[]) => Promise<void>,
  negate: boolean,
  transform: (results: StepResult[]) => Promise<void>,
): Promise<void> {
  const verdicts = [...results];
  await filter(verdicts);
  const isChosen = verdicts.map((verdict) => !(verdict instanceof FailedRecord) && (verdict !== null) !== negate);
  const chosen = results.map((result, index) => (isChosen[index] ? result : null));
  await transform(chosen);
  for (const [index, verdict] of verdicts.entries()) {
    if (isChosen[index]) results[index] = chosen[index] as StepResult;
    else if (verdict instanceof FailedRecord) results[index] = verdict;
  }
}
