import { once } from 'node:events';
import pg from 'pg';
import Cursor from 'pg-cursor';
import type { Condition } from '#src/support/waiting.js';
import { DATA_ROW, type MessageTap, onRowDescription, tapMessages } from '../../postgres-client/pg-internals.js';
import { readDataRow, type Tuple } from '../protocol/tuple.js';
import type { Connection } from './connection.js';

export interface SqlQuery {
  readonly text: string;
  readonly values: unknown[];
}

function readThroughCursor(client: pg.Client, { text, values }: SqlQuery): Promise<unknown> {
  return client.query(new Cursor(text, values)).read(0);
}

/** This spares the round trips that open and close a cursor, which cost more than the rows of a tiny result. */
function readDirectly(client: pg.Client, query: SqlQuery): Promise<unknown> {
  const config = { ...query, queryMode: 'extended' };
  return once(client.query(new pg.Query(config)), 'end');
}

/**
 * One query's rows, as bytes. They are all asked for at once, so Postgres never waits for a round trip:
 * it is held back by the socket, which pauses while the queue is full.
 */
export class QueryRows {
  fields: readonly pg.FieldDef[] = [];
  private readonly tap: MessageTap;
  private outcome: 'running' | 'finished' | Error = 'running';

  /** The connection must be in a transaction. `changed` is notified when rows arrive, and at the end. */
  constructor(connection: Connection, doing: string, query: SqlQuery, changed: Condition, isTiny = false) {
    const { client } = connection;
    this.tap = tapMessages(client, DATA_ROW, () => changed.notify());
    const stopListening = onRowDescription(client, (fields) => {
      stopListening();
      this.fields = fields;
    });
    const end = (outcome: 'finished' | Error): void => {
      this.outcome = outcome;
      if (outcome === 'finished') this.tap.remove();
      changed.notify();
    };
    const reading = isTiny ? readDirectly(client, query) : readThroughCursor(client, query);
    connection.track(doing, reading).then(() => end('finished'), end);
  }

  get hasRow(): boolean {
    return !this.tap.queue.isEmpty;
  }

  /** Whether every row has been taken, which frees the connection. Throws if the query has failed. */
  isDrained(): boolean {
    if (this.outcome instanceof Error) throw this.outcome;
    return this.outcome === 'finished' && !this.hasRow;
  }

  /** Null when no row is waiting. */
  next(): Tuple | null {
    const { queue } = this.tap;
    return queue.next() ? readDataRow(queue.bytes, queue.start, queue.end) : null;
  }

  /** Lets the connection be closed while rows are still coming. */
  abandon(): void {
    if (this.outcome !== 'finished') this.tap.discard();
  }
}
