import type { Report, SourceBatch } from 'penstock/api';
import { ORDER_COLUMNS } from '#src/support/order-columns.js';
import type { Session } from '../../db/session.js';
import { type Bookmark, bookmark, positionIn } from '../progress.js';
import { FREE, type Turns } from '../scanner.js';
import type { Subject } from '../subject.js';
import type { Reader } from './reader.js';

/** `mode=bulk`: every row at each poll, and no offset. */
export class BulkReader implements Reader {
  dueAt = 0;
  private bookmark: Bookmark | undefined;
  private passes = 0;

  constructor(readonly subject: Subject) {}

  async *round(session: Session): Turns<SourceBatch> {
    const { settings, query } = this.subject.options;
    const scanner = await this.subject.open(session);
    const order = scanner.layout.passOrder;
    const isOrdered = settings[ORDER_COLUMNS].length > 0 || settings['page.range.column'] !== '';
    const pieces =
      settings['query.suffix'] || (query && !isOrdered)
        ? scanner.asWritten()
        : scanner.scan({ where: [], order, after: positionIn(order, this.bookmark) });
    for await (const piece of pieces) {
      if (piece !== FREE && piece.position) this.bookmark = bookmark(order, piece.position);
      yield piece === FREE ? piece : { records: this.subject.records(piece.rows), offsets: [] };
    }
    this.bookmark = undefined;
    this.passes++;
    this.dueAt = Date.now() + settings['poll.interval.ms'];
  }

  report(): Report {
    return {
      proven: 'Each pass sends every row that is there throughout it. A restart begins a new pass.',
      reliesOn: 'A row keeps its place in the order of the pass while that is under way.',
      passes: this.passes,
    };
  }
}
