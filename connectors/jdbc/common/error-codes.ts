import { errorCatalog } from '#src/support/error-codes.js';

export const jdbcError = errorCatalog({
  retry: {
    JDBC_DATABASE_UNAVAILABLE: 'Wait. If it lasts, check that the database is running, and check connection.url.',
    JDBC_SERVER_BUSY: 'Wait. If it lasts, look in the database for locks, a restart or a lack of resources.',
    JDBC_TABLE_LOCKED:
      'End the transaction or the session that holds the lock. To have it named on MySQL or MariaDB, grant PROCESS, and SELECT on performance_schema.',
    JDBC_STATEMENT_TIMEOUT: 'Add an index that the statement can use, or raise query.timeout.ms.',
    JDBC_PARTITIONS_LOST: 'Wait. The task joins its group again. If it happens often, raise session.timeout.ms.',
    JDBC_ROW_WAITING: 'Wait for the row that it depends on. If that never comes, run the SQL that the message gives.',
    JDBC_TABLE_MISSING:
      'Create the table, let the user read it, or correct the table lists. It is read once it is there.',
    JDBC_COLUMNS_CHANGED: 'Wait. The task looks up the columns again.',
  },
  manual: {
    JDBC_STATEMENT_REFUSED:
      "Correct the table, the grants or the SQL that the database's message names, and restart the task.",
    JDBC_ROW_NOT_FOUND: 'The copy may differ from its source. Send the table again with penstock snapshot.',
    JDBC_NO_ANSWER: 'Check connection.url, and any firewall between the worker and the database.',
    JDBC_RETRIES_EXHAUSTED:
      'Bring the database back, and restart the task. Remove the limit on retries to wait out any outage.',
    JDBC_PASS_CANNOT_FINISH:
      'Give the table a key or an index, raise the timeout that the message names, or read it faster. Then restart the task.',
    JDBC_ROWS_NOT_IDENTIFIED: 'Name the columns that identify a row in key.columns.',
    JDBC_TASK_STOPPED: 'Start the task again, if it was not meant to stop.',
    JDBC_INVALID_OFFSET: 'Stop the connector, and store an offset of the form that the message gives.',
    JDBC_INVALID_TABLE_NAME: 'Change how topics are mapped to the names of tables.',
    JDBC_TABLE_NOT_WRITABLE: 'Create the table, or correct its columns, its key or its grants, and restart the task.',
    JDBC_UNSAFE_TRUNCATE: 'Set truncate.enabled=false and remove the old rows by hand, or do as the message says.',
    JDBC_OFFSETS_TABLE_DENIED: 'Run the SQL that the message gives, or set offsets.table.name.',
  },
  'bad-record': {
    JDBC_UNREADABLE_VALUE:
      'Change the setting that the message names, cast the column in a query, or leave the column out.',
    JDBC_UNSUPPORTED_RECORD: "Change the sink's settings to suit the record, or reshape or drop it with a transform.",
    JDBC_KEY_MISSING: "Check the sink's key mode and key fields against the record.",
    JDBC_COLUMN_MISSING: 'Add the column, let the sink add it, or leave the field out.',
    JDBC_VALUE_DOES_NOT_FIT: "Change the column's type, or convert the field with a transform.",
    JDBC_ROW_REFUSED: "Correct the row or the table's constraints, or set errors.tolerance=all to skip the record.",
  },
});
