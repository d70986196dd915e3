package penstock.host.wire;

import java.io.PrintWriter;
import java.io.StringWriter;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.errors.RetriableException;

/** Exceptions as they cross: a kind that decides what is done, and the class, message and trace for people. */
public final class Failures {
  private static final int MAX_TEXT_LENGTH = 16_384;

  private Failures() {}

  /** Kafka has two classes of this name, and Connect retries both. */
  public static boolean isRetriable(Throwable failure) {
    return failure instanceof RetriableException
        || failure instanceof org.apache.kafka.common.errors.RetriableException;
  }

  /** For the worker's `readFailure`. */
  public static void write(WireWriter out, Throwable failure) {
    StringWriter trace = new StringWriter();
    failure.printStackTrace(new PrintWriter(trace));
    String message = failure.getMessage() == null ? failure.toString() : failure.getMessage();
    out.string(kindOf(failure)).string(failure.getClass().getName());
    out.string(shortened(message)).string(shortened(trace.toString()));
  }

  /** Reads what the worker's `writeFailure` wrote. */
  public static ConnectException read(WireReader in) {
    String kind = in.string();
    String message = in.string();
    return switch (kind) {
      case "retry" -> new RetriableException(message);
      case "bad-record" -> new DataException(message);
      default -> new ConnectException(message);
    };
  }

  private static String kindOf(Throwable failure) {
    if (isRetriable(failure)) return "retry";
    if (failure instanceof DataException) return "bad-record";
    if (failure instanceof LinkageError) return "linkage";
    return failure instanceof ConfigException ? "config" : "manual";
  }

  private static String shortened(String text) {
    return text.length() <= MAX_TEXT_LENGTH ? text : text.substring(0, MAX_TEXT_LENGTH);
  }
}
