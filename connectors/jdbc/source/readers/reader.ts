import type { Report, SourceBatch } from 'penstock/api';
import type { Session } from '../../db/session.js';
import type { Turns } from '../scanner.js';
import type { Subject } from '../subject.js';

/** One of the jobs that take turns on a task's session. */
export interface Reader {
  readonly subject: Subject;
  /** When its next round is due, in epoch milliseconds. */
  readonly dueAt: number;
  /** A round may be dropped at any yield, or fail. The next goes on after the last batch that was yielded. */
  round(session: Session): Turns<SourceBatch>;
  /** Null if it has nothing to do or to tell. */
  report(): Report | null;
}
