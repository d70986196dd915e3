import { ConnectError, DataError, type Logger, type SinkRecord } from 'penstock/api';
import type { JdbcSinkOptions } from './config/options.js';
import { eventOf, type RowEvent } from './events.js';
import { fieldsOf, signatureOf, surelyShareSignature } from './fields.js';
import { type MappingContext, RowMapping, type SinkRowChange } from './row-mapping.js';
import { formatFor, tableNameOf } from './table-names.js';
import { TableManager } from './tables.js';
import type { SinkColumn, TargetDatabase } from './targets/target.js';
import { CellEncoders } from './values/encoder.js';
import { UnavailableValue } from './values/unavailable-value.js';

/** Turns records into row changes. A mapper describes each table once, so it is replaced to notice a changed table. */
export class RecordMapper {
  readonly madeAt = performance.now();
  private readonly mappings = new Map<string, RowMapping | DataError>();
  private last: { readonly event: RowEvent; readonly format: string; readonly mapping: RowMapping } | null = null;
  private prepared = new Map<SinkRecord, SinkRowChange>();
  private readonly tables: TableManager;
  private readonly context: MappingContext;

  constructor(
    target: TargetDatabase,
    private readonly options: JdbcSinkOptions,
    log: Logger,
    warnOnce: MappingContext['warnOnce'],
  ) {
    const encoders = new CellEncoders(options, target);
    this.tables = new TableManager(target, encoders, options, log);
    this.context = { options, encoders, placeholder: new UnavailableValue(options.placeholder), warnOnce };
  }

  /**
   * Null for a record that changes nothing. Throws a `DataError` for one that cannot be written. Only the first record
   * of each signature gives a promise, since its table must be described.
   */
  changeOf(record: SinkRecord): SinkRowChange | null | Promise<SinkRowChange | null> {
    const event = eventOf(record, this.options);
    const format = event && formatFor(event, this.options);
    if (!event || format === null) return null;
    const mapping = this.knownMapping(event, format);
    return mapping ? mapping.changeOf(event) : this.createMapping(event, format);
  }

  /** Maps records ahead of their turn, up to the first that is bad or needs a look at a table. */
  prepare(records: readonly SinkRecord[]): void {
    try {
      for (const record of records) {
        const event = eventOf(record, this.options);
        const format = event && formatFor(event, this.options);
        if (!event || format === null) continue;
        const mapping = this.knownMapping(event, format);
        if (!mapping) return;
        const change = mapping.changeOf(event);
        if (change) this.prepared.set(record, change);
      }
    } catch (error) {
      // The error is thrown again in the record's turn, when all the records before it can be written first.
      if (!(error instanceof ConnectError)) throw error;
    }
  }

  takePrepared(): ReadonlyMap<SinkRecord, SinkRowChange> {
    const { prepared } = this;
    this.prepared = new Map();
    return prepared;
  }

  private knownMapping(event: RowEvent, format: string): RowMapping | undefined {
    const { last } = this;
    const isSameTable = last?.format === format && last.event.record.topic === event.record.topic;
    if (isSameTable && surelyShareSignature(last.event, event, this.options)) return last.mapping;
    const mapping = this.mappings.get(this.idOf(event, format));
    if (mapping instanceof DataError) throw mapping;
    if (mapping) this.last = { event, format, mapping };
    return mapping;
  }

  private idOf(event: RowEvent, format: string): string {
    const id = `${signatureOf(event, this.options)}\0${event.record.topic}`;
    return format === this.options.tableFormat ? id : `${id}\0${format}`;
  }

  private async createMapping(event: RowEvent, format: string): Promise<SinkRowChange | null> {
    const { options, tables } = this;
    const id = this.idOf(event, format);
    let mapping: RowMapping;
    try {
      const fields = fieldsOf(event, options);
      const name = tableNameOf(format, event.record.topic, options);
      const table = await tables.ensureTable(name, fields, event.action === 'write');
      if (!table) return null;
      const pairs = fields.map((field) => [field, tables.columnFor(table, field) as SinkColumn] as const);
      mapping = new RowMapping(table, event.action === 'write' ? options.mode : event.action, pairs, this.context);
    } catch (error) {
      if (error instanceof DataError) this.mappings.set(id, error);
      throw error;
    }
    this.mappings.set(id, mapping);
    return mapping.changeOf(event);
  }
}
