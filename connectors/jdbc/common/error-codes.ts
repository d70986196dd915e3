import { errorCatalog } from '#src/support/error-codes.js';

export const jdbcError = errorCatalog({
  retry: {
    JDBC_DATABASE_UNAVAILABLE: {
      meaning: 'The database cannot be reached, or the connection was lost.',
      remedy: 'If it lasts, check connection.url and that the database is running.',
    },
    JDBC_SERVER_BUSY: {
      meaning: 'The database refused a statement for a temporary reason, such as a deadlock.',
      remedy: 'If it lasts, look in the database for locks, a restart or a lack of resources.',
    },
    JDBC_TABLE_LOCKED: {
      meaning: 'Another session holds a lock on a table that the sink must write.',
      remedy:
        'End the transaction or the session that holds the lock. On MySQL or MariaDB, grant PROCESS, and SELECT on performance_schema, so that the message can name it.',
    },
    JDBC_STATEMENT_TIMEOUT: {
      meaning: 'A statement ran longer than its time limit.',
      remedy: 'Add an index that the statement can use, or raise query.timeout.ms.',
    },
    JDBC_PARTITIONS_LOST: {
      meaning: "The sink task's partitions have been given to another task.",
      remedy: 'If it happens often, raise consumer.override.session.timeout.ms.',
    },
    JDBC_ROW_WAITING: {
      meaning:
        'A row cannot be written before another row has arrived or changed, because of a foreign key or a unique index.',
      remedy: 'Wait for the other row. If it never comes, run the SQL that the message gives.',
    },
    JDBC_TABLE_MISSING: {
      meaning: 'A table that the source should read does not exist, or its user cannot see it.',
      remedy: 'Create the table, let the user read it, or correct the table lists. It is read once it is there.',
    },
    JDBC_COLUMNS_CHANGED: {
      meaning: "A table's columns changed while it was being read.",
      remedy: 'Nothing is needed for a task. If it ended a verification, run that again.',
    },
  },
  manual: {
    JDBC_STATEMENT_REFUSED: {
      meaning: 'The database refused a statement or a login, and would refuse it again.',
      remedy: "Correct the table, the grants or the SQL that the database's message names, and restart the task.",
    },
    JDBC_ROW_NOT_FOUND: {
      meaning:
        'The sink got an update or a delete for a table with no key, and found no such row. The copy may differ from its source.',
      remedy: 'Send the table again with penstock snapshot.',
      outcome: 'problem',
    },
    JDBC_NO_ANSWER: {
      meaning: 'The database did not answer in time while a config was checked.',
      remedy: 'Check connection.url, and any firewall between the worker and the database.',
      outcome: 'request',
    },
    JDBC_RETRIES_EXHAUSTED: {
      meaning: 'An outage of the database outlasted the retries that the config allows.',
      remedy: 'Bring the database back, and restart the task. Remove the limit on retries to wait out any outage.',
    },
    JDBC_PASS_CANNOT_FINISH: {
      meaning: 'The reading of a table is interrupted each time, and cannot resume where it stopped.',
      remedy:
        'Give the table a key or an index, raise the timeout that the message names, or raise poll.max.rows.per.second.',
    },
    JDBC_ROWS_NOT_IDENTIFIED: {
      meaning:
        'The rows have no key and differ each time they are read, so a late commit cannot be told from a row that was sent.',
      remedy: 'Name the columns that identify a row in key.columns.',
    },
    JDBC_TASK_STOPPED: {
      meaning: 'A request reached a JDBC source task as it stopped.',
      remedy: 'Start the task again, if it was not meant to stop.',
      outcome: 'stopping',
    },
    JDBC_INVALID_OFFSET: {
      meaning: "A JDBC source's offset has the wrong form, or a sink's offset has expired in Kafka.",
      remedy: 'Stop the connector, and store the offset that the message describes.',
    },
    JDBC_INVALID_TABLE_NAME: {
      meaning: "A topic's name leads to no valid table, or to a table that is used for something else.",
      remedy: 'Change how the sink maps topics to table names, as the message says.',
      outcome: 'held',
    },
    JDBC_TABLE_NOT_WRITABLE: {
      meaning: 'The destination table is missing, or lacks a column, an index or a grant that the sink needs.',
      remedy: 'Create the table, or correct its columns, its key or its grants. The message often has the SQL.',
      outcome: 'held',
    },
    JDBC_UNSAFE_TRUNCATE: {
      meaning: 'A truncate could remove rows that should stay, such as those of another source table.',
      remedy: 'Do as the message says, or set truncate.enabled=false and remove the old rows by hand.',
      outcome: 'held',
    },
    JDBC_OFFSETS_TABLE_DENIED: {
      meaning: "The sink's role may not create or use the table in which it stores offsets.",
      remedy: 'Run the SQL that the message gives, or set offsets.table.name.',
      outcome: 'config',
    },
  },
  'bad-record': {
    JDBC_UNREADABLE_VALUE: {
      meaning: 'A column holds a value that cannot be sent exactly, such as a zero date.',
      remedy: 'Change the setting that the message names, cast the column in a query, or leave the column out.',
    },
    JDBC_UNSUPPORTED_RECORD: {
      meaning: 'The sink cannot turn the record into a row.',
      remedy: "Change the sink's settings to suit the record, or reshape or drop it with a transform.",
      outcome: 'held-record',
    },
    JDBC_KEY_MISSING: {
      meaning: 'The record lacks the key by which the sink must find its row.',
      remedy: "Check the sink's key mode and key fields against the record.",
      outcome: 'held-record',
    },
    JDBC_COLUMN_MISSING: {
      meaning: 'The record has a field for which the destination table has no column.',
      remedy: 'Add the column, turn on schema evolution, or leave the field out.',
      outcome: 'held-record',
    },
    JDBC_VALUE_DOES_NOT_FIT: {
      meaning: 'The destination column would cut, round or refuse the value.',
      remedy: "Change the column's type, or convert the field with a transform.",
      outcome: 'held-record',
    },
    JDBC_ROW_REFUSED: {
      meaning: 'The destination refused the row, usually because of a constraint.',
      remedy: "Correct the row or the table's constraints, or set errors.tolerance=all to skip the record.",
      outcome: 'held-record',
    },
  },
});
