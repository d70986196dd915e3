import { errorCatalog } from '../support/error-codes.js';

export const jvmError = errorCatalog({
  retry: {
    JAVA_PLUGIN_RETRYING: {
      meaning: 'A Java plugin threw a RetriableException.',
      remedy: 'If it lasts, remove the cause that the Java plugin names.',
    },
  },
  manual: {
    JAVA_NOT_AVAILABLE: {
      meaning: "The config needs a jar, but the worker cannot start Java or find Kafka's jars.",
      remedy: "Install Java 17 or later, set KAFKA_HOME to Apache Kafka's folder, and restart the worker.",
      outcome: 'config',
    },
    JAVA_HOST_NOT_BUILT: {
      meaning: 'This copy of Penstock lacks the program that runs Java plugins, and cannot compile it.',
      remedy: 'Build or install Penstock where there is a JDK, with KAFKA_HOME set or Maven installed.',
      outcome: 'config',
    },
    JAVA_HOST_ENDED: {
      meaning: 'The JVM that runs Java plugins crashed, ran out of memory or stopped answering.',
      remedy: 'If it happens again, remove the cause that the message names.',
    },
    JAVA_PLUGIN_TIMEOUT: {
      meaning: 'A Java plugin did not load, or did not validate a config, in time.',
      remedy: 'Check that the system which the Java plugin connects to is reachable.',
      outcome: 'request',
    },
    JAVA_SESSION_CLOSED: {
      meaning: "A task's connection to the JVM was closed.",
      remedy: 'Do nothing if the task was paused, moved or deleted. Otherwise restart it.',
      outcome: 'stopping',
    },
    JAVA_PLUGIN_FAILED: {
      meaning: "A Java plugin threw an exception. The trace has Java's stack.",
      remedy: "Remove the cause that the Java plugin names, with the help of the plugin's own manual.",
    },
    JAVA_CLASS_MISSING: {
      meaning: 'A Java plugin needs a class that is missing, or has the wrong version.',
      remedy:
        "Put the jars that the plugin needs into its folder. Check that it suits the worker's Java, and the Kafka in KAFKA_HOME.",
    },
  },
  'bad-record': {
    JAVA_BAD_RECORD: {
      meaning: 'A Java plugin threw an exception for a record, or returned a value that a record cannot hold.',
      remedy: "Correct the record or the Java plugin's settings, or set errors.tolerance=all to skip it.",
    },
  },
});
