package penstock.host.log;

import java.util.Map;

/** Hands plugins' log lines to the worker, if they reach the levels that the worker has set. */
public final class Logs {
  /** From quiet to loud. */
  public enum Level { OFF, FATAL, ERROR, WARN, INFO, DEBUG, TRACE, ALL }

  @FunctionalInterface
  public interface Output {
    void write(Level level, String logger, String message);
  }

  /** A plugin's own threads inherit the label of the task that started them. */
  private static final ThreadLocal<String> LABEL = new InheritableThreadLocal<>();

  private static volatile Map<String, String> levels = Map.of("root", "INFO");
  private static volatile Output output = (level, logger, message) -> System.err.println(message);

  private Logs() {}

  public static void setOutput(Output newOutput) {
    output = newOutput;
  }

  /** Takes the level of `root` and of every logger that the worker knows, by name. */
  public static void setLevels(Map<String, String> newLevels) {
    levels = newLevels;
  }

  /** Names the connector or task at the start of this thread's lines. */
  public static void setLabel(String label) {
    LABEL.set(label);
  }

  static Map<String, String> levels() {
    return levels;
  }

  static void write(Level level, String logger, String message) {
    String label = LABEL.get();
    output.write(level, logger, label == null || label.isEmpty() ? message : "[" + label + "] " + message);
  }
}
