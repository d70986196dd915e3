import { errorCatalog } from '../support/error-codes.js';

export const jvmError = errorCatalog({
  retry: {
    JAVA_PLUGIN_RETRYING: 'Wait. If it lasts, remove the cause that the Java plugin names.',
  },
  manual: {
    JAVA_NOT_AVAILABLE: "Install Java 17 or later, set KAFKA_HOME to Apache Kafka's folder, and restart the worker.",
    JAVA_HOST_NOT_BUILT: 'Build or install Penstock where there is a JDK, with KAFKA_HOME set or Maven installed.',
    JAVA_HOST_ENDED: 'The task restarts by itself. If it happens again, remove the cause that the message names.',
    JAVA_PLUGIN_TIMEOUT: 'Check that the system which the Java plugin speaks to is reachable.',
    JAVA_SESSION_CLOSED: 'Do nothing if the task was paused, moved or deleted. Otherwise restart it.',
    JAVA_PLUGIN_FAILED: "Remove the cause that the Java plugin names, with the help of the plugin's own manual.",
    JAVA_CLASS_MISSING:
      "Put the jars that the plugin needs into its folder, and check that it suits this Java and KAFKA_HOME's Kafka.",
  },
  'bad-record': {
    JAVA_BAD_RECORD: "Correct the record or the Java plugin's settings, or set errors.tolerance=all to skip it.",
  },
});
