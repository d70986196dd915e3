import { once } from 'node:events';
import pg from 'pg';
import type { Condition } from '#src/support/waiting.js';
import { DATA_ROW, type MessageTap, onRowDescription, tapMessages } from '../../postgres-client/pg-internals.js';
import { readDataRow, type Tuple } from '../protocol/tuple.js';
import type { Connection } from './connection.js';

export interface SqlQuery {
  readonly text: string;
  readonly values: unknown[];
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
  constructor(connection: Connection, doing: string, query: SqlQuery, changed: Condition) {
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
    // The extended protocol takes only one statement, which matters for a user's own SELECT.
    const config = { ...query, queryMode: 'extended' };
    connection.track(doing, once(client.query(new pg.Query(config)), 'end')).then(() => end('finished'), end);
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
