// Optional: listing a database's tables, so that the console can offer them while a config is being written.
import type { ConnectorContext } from './connector.js';
import type { Config } from './settings.js';

export interface ListedTable {
  /** As a request for a snapshot names it. */
  readonly name: string;
  /** The entry of the list that chooses this table. */
  readonly entry: string;
  /** Whether the connector reads the table under this config. */
  readonly isRead: boolean;
  /** May be empty for a table that is not read. */
  readonly columns: readonly { readonly name: string; readonly type: string }[];
  /** The setting that lists the columns to sort this table's snapshot by. */
  readonly orderKey: string;
  /** What must be done before the table can be read, each with its remedy. */
  readonly needs: readonly string[];
  /** What else a user should know before choosing it. */
  readonly notes: readonly string[];
}

export interface TableList {
  /** The setting that lists the chosen tables. */
  readonly key: string;
  readonly tables: readonly ListedTable[];
}

export interface TableListing {
  /** The config may lack whatever is not needed to connect. Must change nothing. */
  listTables?(config: Config, context: ConnectorContext): Promise<TableList>;
}
