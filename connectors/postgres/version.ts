/** The release of Debezium whose records and offsets this connector matches. */
export const DEBEZIUM_VERSION = '3.7.1.Final';
