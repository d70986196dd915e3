package probe;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/** The files through which a test steers a probe and hears from it. */
record Journal(Map<String, String> config) {
  /** Every call into a probe must have the probe's own context class loader. */
  void note(String line) {
    boolean hasOwnLoader = Thread.currentThread().getContextClassLoader() == Journal.class.getClassLoader();
    try (FileOutputStream out = new FileOutputStream(config.get("journal"), true)) {
      out.write(((hasOwnLoader ? line : "wrong class loader: " + line) + "\n").getBytes(StandardCharsets.UTF_8));
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  List<String> lines(String key) {
    try {
      Path file = Path.of(config.get(key));
      return Files.exists(file) ? Files.readAllLines(file) : List.of();
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  /** True the first time, also across restarts of the host. */
  boolean isFirst(String event) {
    if (lines("journal").contains(event)) return false;
    note(event);
    return true;
  }

  /** Harms the host as the word says, once. */
  void misbehave(String word) {
    if (!List.of("crash", "hoard", "hang").contains(word) || !isFirst("did " + word)) return;
    if (word.equals("crash")) Runtime.getRuntime().halt(7);
    List<byte[]> kept = new ArrayList<>();
    while (word.equals("hoard")) kept.add(new byte[1 << 20]);
    for (;;) {
      Thread.interrupted();
      LockSupport.park();
    }
  }
}
