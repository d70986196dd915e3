import type { OffsetMap, Report } from 'penstock/api';
import type { SelectTerm } from '../scan/layout.js';
import type { JdbcRow } from '../scan/row.js';
import { type KeysetPosition, type ReadSteps, SESSION_IDLE, type TableScanner } from '../scan/scanner.js';
import { needsWholeRow } from './fingerprints.js';
import { IdSample } from './id-sample.js';
import { LookBack } from './look-back.js';
import { type Bookmark, bookmark, trackedPositionIn } from './progress.js';
import type { ChangeTracker, Eligibility, PassRules, TrackerInput } from './tracker.js';

/** These names are stored in offsets. */
interface Saved {
  /** Values up to this one are skipped, by `incrementing.initial`. */
  readonly start: string | null;
  readonly cursor: Bookmark | null;
}

/**
 * Any mode in which a tracked column is text. Only the server knows how that sorts, so each poll reads on from the
 * last row, and the look-back finds all that lands before it.
 */
export class TextTracker implements ChangeTracker {
  readonly hasStarted: boolean;
  private start: string | null;
  private cursor: Bookmark | null;
  private readonly lookBack: LookBack;
  private readonly sample: IdSample | null;

  constructor(private readonly input: TrackerInput<Saved>) {
    const { saved, options, layout, state } = input;
    this.hasStarted = saved !== undefined;
    this.start = saved ? saved.start : options.settings['incrementing.initial'];
    this.cursor = saved?.cursor ?? null;
    this.lookBack = new LookBack(input, this.cursor && trackedPositionIn(layout.pollOrder, this.cursor));
    this.sample = layout.time ? null : new IdSample(state);
  }

  async begin(scanner: TableScanner, beforePass: boolean): Promise<void> {
    if (!beforePass) return;
    const { layout } = scanner;
    await this.sample?.survey(scanner);
    const where = [`${trackedTerm(scanner).sql} IS NOT NULL`, ...this.afterStart(scanner)];
    const top = await scanner.positionAt(layout.trackedOrder, where, 1, 'DESC');
    this.lookBack.rewind(layout, null);
    this.cursor = top && bookmark(layout.pollOrder, top);
    if (top) await this.lookBack.appendAhead(scanner, this.passed(scanner, top), needsWholeRow(layout, null));
  }

  async passRules(scanner: TableScanner): Promise<PassRules> {
    const { sql, nullable } = trackedTerm(scanner);
    const position = this.position(scanner);
    const known = position ? this.passed(scanner, position).join(' AND ') : '1 = 0';
    return {
      where: [nullable && this.start === null ? `(${known} OR ${sql} IS NULL)` : known],
      filterRows: (rows) => rows,
    };
  }

  async *poll(scanner: TableScanner): ReadSteps<JdbcRow[]> {
    const { layout, throttle } = scanner;
    const began = throttle.activeMs;
    const survey = await this.sample?.survey(scanner);
    if (survey?.hasRestarted) {
      this.input.log.warn(`The ids of ${this.input.table} have started again, so it is read from its first row.`);
      this.start = null;
      this.cursor = null;
      this.lookBack.rewind(layout, null);
    }
    const after = this.position(scanner);
    const where = [...scanner.between(layout.trackedOrder.terms, after, null), ...this.afterStart(scanner)];
    if (!after) where.push(`${trackedTerm(scanner).sql} IS NOT NULL`);
    for await (const chunk of survey?.highest === null ? [] : scanner.scan({ where, order: layout.trackedOrder })) {
      if (chunk !== SESSION_IDLE) {
        if (chunk.position) this.cursor = bookmark(layout.pollOrder, chunk.position);
        this.lookBack.append(layout, chunk.rows, chunk.position);
      }
      yield chunk === SESSION_IDLE ? chunk : chunk.rows;
    }
    const upTo = this.position(scanner);
    if (upTo) yield* this.lookBack.look(scanner, { where: this.afterStart(scanner), upTo }, throttle.activeMs - began);
  }

  /** Reconciliation cannot be combined with a start, which only the server could compare a row with. */
  async eligibilityTest(): Promise<() => Eligibility> {
    return () => 'due';
  }

  save(): { members: OffsetMap; saved: Saved } {
    this.lookBack.save();
    return { members: {}, saved: { start: this.start, cursor: this.cursor } };
  }

  report(): Report {
    const changes = this.input.layout.time ? 'inserted, or updated with a new tracked value,' : 'inserted';
    return {
      proven: `The latest state of every row that is ${changes} is sent, however late it commits.`,
      reliesOn: 'No bound on time. A row that sorts before the last one read waits for the look-back.',
      cursor: this.cursor?.at[0] ?? null,
      lookBack: this.lookBack.report(),
    };
  }

  private position({ layout }: TableScanner): KeysetPosition | null {
    return this.cursor && trackedPositionIn(layout.pollOrder, this.cursor);
  }

  private afterStart(scanner: TableScanner): string[] {
    return scanner.between(scanner.layout.trackedOrder.terms, this.start === null ? null : [this.start], null);
  }

  private passed(scanner: TableScanner, upTo: KeysetPosition): string[] {
    return [...this.afterStart(scanner), ...scanner.between(scanner.layout.trackedOrder.terms, null, upTo)];
  }
}

const trackedTerm = ({ layout }: TableScanner): SelectTerm => (layout.time ?? layout.id) as SelectTerm;
