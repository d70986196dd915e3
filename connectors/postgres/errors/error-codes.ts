import { errorCatalog } from '#src/support/error-codes.js';

export const postgresError = errorCatalog({
  retry: {
    POSTGRES_UNREACHABLE: {
      meaning: 'The Postgres server cannot be reached.',
      remedy: 'Check database.hostname and database.port, and that the server is running.',
    },
    POSTGRES_BUSY: {
      meaning: 'The connection was lost, or Postgres refused for a temporary reason, such as a lock or a restart.',
      remedy: "If it lasts, look in the server's log for the lock, limit or shutdown that the message names.",
    },
    POSTGRES_QUERY_TIMEOUT: {
      meaning: 'A query ran longer than database.query.timeout.ms.',
      remedy: 'Look in pg_stat_activity for what holds the query up, or raise database.query.timeout.ms.',
    },
    NO_TABLES: {
      meaning: 'The table filters match no table, or name one that does not exist.',
      remedy: 'Create the table, or correct table.include.list. A table is captured once it exists.',
    },
    STANDBY_BEHIND: {
      meaning: "The standby has not yet reached the connector's stored offset.",
      remedy: "Wait for the standby to catch up. If it does not, check the standby's replication.",
    },
    COMMIT_NOT_VISIBLE: {
      meaning:
        'A transaction has been streamed but is not yet visible to queries, usually because it waits for a synchronous standby.',
      remedy: 'Bring back the standby that commits wait for. Keep the connector out of synchronous_standby_names.',
    },
    NO_SPARE_SLOT: {
      meaning: 'A snapshot on a standby needs a second replication slot, and none is free.',
      remedy: 'Raise max_replication_slots on the standby, or drop a slot that is not in use.',
    },
    TABLE_ALTERED_AT_SNAPSHOT: {
      meaning: 'A table was altered or dropped just as its snapshot began.',
      remedy: 'If it keeps happening, pause the DDL on that table.',
    },
  },
  manual: {
    POSTGRES_STATEMENT_FAILED: {
      meaning: 'Postgres refused a statement, for instance for a missing privilege.',
      remedy: 'Correct the error that Postgres gives in the message, and restart the task.',
    },
    POSTGRES_RETRIES_EXHAUSTED: {
      meaning: 'An outage of Postgres outlasted errors.max.retries.',
      remedy: 'Correct the cause and restart the task, or raise errors.max.retries.',
    },
    POSTGRES_VALIDATION_TIMEOUT: {
      meaning: 'Postgres did not answer in time while a config was checked.',
      remedy: 'Check that the server can be reached, and that no session holds a captured table locked.',
      outcome: 'request',
    },
    SLOT_IN_USE: {
      meaning: 'Another client is reading the replication slot. It may be another connector, or a frozen worker.',
      remedy:
        'Stop whatever reads the replication slot, or give this connector its own slot.name. Then restart the task.',
      outcome: 'contested',
    },
    SLOT_LOST: {
      meaning:
        'The replication slot is gone, was invalidated or recreated, or is ahead of the stored offset. Changes may be missing.',
      remedy:
        'Set snapshot.mode=when_needed to take a new snapshot. If the slot is only ahead, offset.mismatch.strategy=trust_slot continues without the missing changes.',
    },
    SLOT_NOT_DROPPED: {
      meaning: 'The connector was deleted, but its replication slot could not be dropped, and still keeps WAL.',
      remedy: 'Make sure that nothing needs the replication slot, and drop it with pg_drop_replication_slot.',
      outcome: 'request',
    },
    OFFSET_NOT_IN_WAL: {
      meaning:
        'The server does not have the position in the stored offset. It is another server, or was restored or failed over to an earlier point.',
      remedy:
        'Check database.hostname. After a failover or a restore, set snapshot.mode=when_needed. After a failover, you can instead set the offset that the message gives.',
    },
    INVALID_POSTGRES_OFFSET: {
      meaning: 'An offset for the Postgres source does not have the right form.',
      remedy: "Correct the connector's offset, or delete it.",
    },
    SNAPSHOT_UNFINISHED: {
      meaning: 'The stored offset is inside a snapshot, which the current snapshot.mode would leave incomplete.',
      remedy: "Set snapshot.mode=initial, or delete the connector's offset.",
    },
    PUBLICATION_MISSING: {
      meaning: 'The slot has changes from a time when the publication did not exist, and Postgres cannot stream them.',
      remedy:
        'Restore publication.name, or drop the slot and set snapshot.mode=when_needed. From Postgres 18, offset.mismatch.strategy=trust_slot continues without those changes.',
    },
    DELETE_WITHOUT_KEY: {
      meaning: "A delete arrived without a column of the record's key, because the replica identity lacks that column.",
      remedy: 'Key the table by its replica identity, or set REPLICA IDENTITY FULL and take a new snapshot.',
    },
    RESELECT_FAILED: {
      meaning: 'The reselect post-processor did not find the row in the table.',
      remedy: 'Set reselect.error.handling.mode=warn to send the change as it came.',
    },
    INVALID_SELECT_OVERRIDE: {
      meaning: 'A SELECT in snapshot.select.statement.overrides does not fit its table.',
      remedy: "Make the SELECT return the table's columns, with their types and the whole key.",
    },
    INVALID_SIGNAL: {
      meaning: 'A signal is malformed, or names a table or column that does not exist.',
      remedy: 'Correct the signal, and send it again.',
      outcome: 'problem',
    },
  },
  'bad-record': {
    INVALID_ROW_KEY: {
      meaning: "A key that was given for a lookup or a repair does not have the type of the table's key.",
      remedy: "Give each column of the table's key as text that Postgres reads as its type.",
      outcome: 'request',
    },
    UNREPRESENTABLE_VALUE: {
      meaning: 'A column holds a value that its handling mode cannot send exactly, such as NaN in a numeric.',
      remedy: 'Change the handling mode that the message names, or add the column to column.exclude.list.',
    },
  },
});
