package penstock.host.log;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Map;
import org.slf4j.helpers.FormattingTuple;
import org.slf4j.helpers.MarkerIgnoringBase;
import org.slf4j.helpers.MessageFormatter;
import penstock.host.log.Logs.Level;

/** What a plugin gets from SLF4J. A name inherits the level of its nearest dotted ancestor. */
public final class WorkerLogger extends MarkerIgnoringBase {
  private static final long serialVersionUID = 1;

  /** The level, and the worker's levels that it was derived from. */
  private record Threshold(Map<String, String> levels, Level level) {}

  private transient volatile Threshold threshold;

  public WorkerLogger(String name) {
    this.name = name;
  }

  private boolean isEnabled(Level level) {
    Map<String, String> levels = Logs.levels();
    Threshold known = threshold;
    if (known == null || known.levels != levels) {
      String ancestor = name;
      while (!levels.containsKey(ancestor)) {
        int dot = ancestor.lastIndexOf('.');
        ancestor = dot > 0 ? ancestor.substring(0, dot) : "root";
      }
      known = new Threshold(levels, Level.valueOf(levels.get(ancestor)));
      threshold = known;
    }
    return level.compareTo(known.level) <= 0;
  }

  private void log(Level level, String format, Object... arguments) {
    if (!isEnabled(level)) return;
    FormattingTuple formatted = MessageFormatter.arrayFormat(format, arguments);
    write(level, formatted.getMessage(), formatted.getThrowable());
  }

  private void write(Level level, String message, Throwable failure) {
    if (!isEnabled(level)) return;
    StringWriter text = new StringWriter().append(message);
    if (failure != null) failure.printStackTrace(new PrintWriter(text.append('\n')));
    Logs.write(level, name, text.toString().stripTrailing());
  }

  @Override public boolean isTraceEnabled() { return isEnabled(Level.TRACE); }
  @Override public void trace(String message) { write(Level.TRACE, message, null); }
  @Override public void trace(String message, Throwable failure) { write(Level.TRACE, message, failure); }
  @Override public void trace(String format, Object only) { log(Level.TRACE, format, only); }
  @Override public void trace(String format, Object first, Object second) { log(Level.TRACE, format, first, second); }
  @Override public void trace(String format, Object... arguments) { log(Level.TRACE, format, arguments); }

  @Override public boolean isDebugEnabled() { return isEnabled(Level.DEBUG); }
  @Override public void debug(String message) { write(Level.DEBUG, message, null); }
  @Override public void debug(String message, Throwable failure) { write(Level.DEBUG, message, failure); }
  @Override public void debug(String format, Object only) { log(Level.DEBUG, format, only); }
  @Override public void debug(String format, Object first, Object second) { log(Level.DEBUG, format, first, second); }
  @Override public void debug(String format, Object... arguments) { log(Level.DEBUG, format, arguments); }

  @Override public boolean isInfoEnabled() { return isEnabled(Level.INFO); }
  @Override public void info(String message) { write(Level.INFO, message, null); }
  @Override public void info(String message, Throwable failure) { write(Level.INFO, message, failure); }
  @Override public void info(String format, Object only) { log(Level.INFO, format, only); }
  @Override public void info(String format, Object first, Object second) { log(Level.INFO, format, first, second); }
  @Override public void info(String format, Object... arguments) { log(Level.INFO, format, arguments); }

  @Override public boolean isWarnEnabled() { return isEnabled(Level.WARN); }
  @Override public void warn(String message) { write(Level.WARN, message, null); }
  @Override public void warn(String message, Throwable failure) { write(Level.WARN, message, failure); }
  @Override public void warn(String format, Object only) { log(Level.WARN, format, only); }
  @Override public void warn(String format, Object first, Object second) { log(Level.WARN, format, first, second); }
  @Override public void warn(String format, Object... arguments) { log(Level.WARN, format, arguments); }

  @Override public boolean isErrorEnabled() { return isEnabled(Level.ERROR); }
  @Override public void error(String message) { write(Level.ERROR, message, null); }
  @Override public void error(String message, Throwable failure) { write(Level.ERROR, message, failure); }
  @Override public void error(String format, Object only) { log(Level.ERROR, format, only); }
  @Override public void error(String format, Object first, Object second) { log(Level.ERROR, format, first, second); }
  @Override public void error(String format, Object... arguments) { log(Level.ERROR, format, arguments); }
}
