import { errorCatalog } from '#src/support/error-codes.js';

export const postgresError = errorCatalog({
  retry: {
    POSTGRES_UNREACHABLE: 'Check database.hostname and database.port, and that the server is running.',
    POSTGRES_BUSY:
      "Wait. If it lasts, look in the server's log for the lock, limit or shutdown that the message names.",
    POSTGRES_QUERY_TIMEOUT: 'Look in pg_stat_activity for what holds the query up, or raise database.query.timeout.ms.',
    NO_TABLES: 'Create the table, or correct table.include.list. A table is captured once it exists.',
    STANDBY_BEHIND: "Wait for the standby to catch up. If it does not, check the standby's replication.",
    COMMIT_NOT_VISIBLE:
      'Bring back the standby that commits wait for. Keep the connector out of synchronous_standby_names.',
    NO_SPARE_SLOT: 'Raise max_replication_slots on the standby, or drop a slot that is not in use.',
    TABLE_ALTERED_AT_SNAPSHOT: 'Wait for the snapshot to begin again. If it lasts, pause the DDL on that table.',
  },
  manual: {
    POSTGRES_STATEMENT_FAILED: 'Correct what Postgres complains of, and restart the task.',
    POSTGRES_RETRIES_EXHAUSTED: 'Correct the cause and restart the task, or raise errors.max.retries.',
    POSTGRES_VALIDATION_TIMEOUT:
      'Check that the server can be reached, and that no session holds a captured table locked.',
    SLOT_IN_USE: 'Stop whatever reads the replication slot, or give this connector its own slot.name.',
    SLOT_LOST: 'Set snapshot.mode=when_needed to take a new snapshot.',
    SLOT_NOT_DROPPED: 'Make sure that nothing needs the replication slot, and drop it with pg_drop_replication_slot.',
    OFFSET_NOT_IN_WAL: 'Check database.hostname. After a failover or a restore, set snapshot.mode=when_needed.',
    INVALID_POSTGRES_OFFSET: "Correct the connector's offset, or delete it.",
    SNAPSHOT_UNFINISHED: "Set snapshot.mode=initial, or delete the connector's offset.",
    PUBLICATION_MISSING: 'Restore publication.name, or drop the slot and set snapshot.mode=when_needed.',
    DELETE_WITHOUT_KEY: 'Key the table by its replica identity, or set REPLICA IDENTITY FULL and take a new snapshot.',
    RESELECT_FAILED: 'Set reselect.error.handling.mode=warn to send the change as it came.',
    INVALID_SELECT_OVERRIDE: "Make the SELECT return the table's columns, with their types and the whole key.",
    INVALID_SIGNAL: 'Correct the signal, and send it again.',
  },
  'bad-record': {
    INVALID_ROW_KEY: "Give each column of the table's key as text that Postgres reads as its type.",
    UNREPRESENTABLE_VALUE: 'Change the handling mode that the message names, or add the column to column.exclude.list.',
  },
});
