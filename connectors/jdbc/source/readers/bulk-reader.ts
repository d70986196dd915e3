import type { Report, SourceBatch } from 'penstock/api';
import { ORDER_COLUMNS } from '#src/support/order-columns.js';
import type { JdbcSession } from '../../db/session.js';
import type { PolledTable } from '../scan/polled-table.js';
import { type ReadSteps, SESSION_IDLE } from '../scan/scanner.js';
import { type Bookmark, bookmark, positionIn } from '../tracking/progress.js';
import type { PollingReader } from './reader.js';

/** `mode=bulk`: every row at each poll, and no offset. */
export class BulkReader implements PollingReader {
  readonly isInPass = true;
  dueAt = 0;
  private bookmark: Bookmark | undefined;
  private passes = 0;

  constructor(readonly polled: PolledTable) {}

  async *round(session: JdbcSession): ReadSteps<SourceBatch> {
    const { settings, query } = this.polled.options;
    const scanner = await this.polled.open(session);
    const order = scanner.layout.passOrder;
    const isOrdered = settings[ORDER_COLUMNS].length > 0 || settings['page.range.column'] !== '';
    const chunks =
      settings['query.suffix'] || (query && !isOrdered)
        ? scanner.readUnpaged()
        : scanner.scan({ where: [], order, after: positionIn(order, this.bookmark) });
    for await (const chunk of chunks) {
      if (chunk !== SESSION_IDLE && chunk.position) this.bookmark = bookmark(order, chunk.position);
      yield chunk === SESSION_IDLE ? chunk : { records: this.polled.records(chunk.rows), offsets: [] };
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
