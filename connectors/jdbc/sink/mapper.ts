import { ConnectError, DataError, type Logger, type SinkRecord } from 'penstock/api';
import type { Options } from './config/options.js';
import { type Event, eventOf } from './events.js';
import { fieldsOf, formOf, surelyShareForm } from './fields.js';
import { type Change, Layout, type LayoutTools } from './layout.js';
import { formatFor, tableNameOf } from './table-names.js';
import { Tables } from './tables.js';
import type { Column, Target } from './targets/target.js';
import { Encoders } from './values/encoder.js';
import { Placeholder } from './values/placeholder.js';

/** Turns records into changes, by what the tables were like when it first met them. */
export class Mapper {
  readonly madeAt = performance.now();
  private readonly layouts = new Map<string, Layout | DataError>();
  private last: { readonly event: Event; readonly format: string; readonly layout: Layout } | null = null;
  private prepared = new Map<SinkRecord, Change>();
  private readonly tables: Tables;
  private readonly tools: LayoutTools;

  constructor(
    target: Target,
    private readonly options: Options,
    log: Logger,
    warnOnce: LayoutTools['warnOnce'],
  ) {
    const encoders = new Encoders(options, target);
    this.tables = new Tables(target, encoders, options, log);
    this.tools = { options, encoders, placeholder: new Placeholder(options.placeholder), warnOnce };
  }

  /**
   * Null for a record that changes nothing. Throws a `DataError` for one that cannot be written. Only the first record
   * of each form gives a promise, as its table is looked at.
   */
  changeOf(record: SinkRecord): Change | null | Promise<Change | null> {
    const event = eventOf(record, this.options);
    const format = event && formatFor(event, this.options);
    if (!event || format === null) return null;
    const layout = this.knownLayout(event, format);
    return layout ? layout.changeOf(event) : this.learn(event, format);
  }

  /** Maps records ahead of their turn, up to the first that is bad or needs a look at a table. */
  prepare(records: readonly SinkRecord[]): void {
    try {
      for (const record of records) {
        const event = eventOf(record, this.options);
        const format = event && formatFor(event, this.options);
        if (!event || format === null) continue;
        const layout = this.knownLayout(event, format);
        if (!layout) return;
        const change = layout.changeOf(event);
        if (change) this.prepared.set(record, change);
      }
    } catch (error) {
      // It comes again in the record's turn, when all before it can be written first.
      if (!(error instanceof ConnectError)) throw error;
    }
  }

  takePrepared(): ReadonlyMap<SinkRecord, Change> {
    const { prepared } = this;
    this.prepared = new Map();
    return prepared;
  }

  private knownLayout(event: Event, format: string): Layout | undefined {
    const { last } = this;
    const isSameTable = last?.format === format && last.event.record.topic === event.record.topic;
    if (isSameTable && surelyShareForm(last.event, event, this.options)) return last.layout;
    const layout = this.layouts.get(this.idOf(event, format));
    if (layout instanceof DataError) throw layout;
    if (layout) this.last = { event, format, layout };
    return layout;
  }

  private idOf(event: Event, format: string): string {
    const id = `${formOf(event, this.options)}\0${event.record.topic}`;
    return format === this.options.tableFormat ? id : `${id}\0${format}`;
  }

  private async learn(event: Event, format: string): Promise<Change | null> {
    const { options, tables } = this;
    const id = this.idOf(event, format);
    let layout: Layout;
    try {
      const fields = fieldsOf(event, options);
      const name = tableNameOf(format, event.record.topic, options);
      const table = await tables.fitting(name, fields, event.action === 'write');
      if (!table) return null;
      const pairs = fields.map((field) => [field, tables.columnFor(table, field) as Column] as const);
      layout = new Layout(table, event.action === 'write' ? options.mode : event.action, pairs, this.tools);
    } catch (error) {
      if (error instanceof DataError) this.layouts.set(id, error);
      throw error;
    }
    this.layouts.set(id, layout);
    return layout.changeOf(event);
  }
}
