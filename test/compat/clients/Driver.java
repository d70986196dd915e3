import java.util.Objects;
import java.util.function.Supplier;

/** The checks that every client's driver makes. */
public class Driver {
  static void expect(Object expected, Object actual) {
    if (!Objects.equals(expected, actual)) throw new AssertionError("Expected " + expected + ", but got " + actual);
  }

  static void await(Object expected, Supplier<Object> actual) throws InterruptedException {
    for (long deadline = System.currentTimeMillis() + 60_000; ; Thread.sleep(50)) {
      try {
        expect(expected, actual.get());
        return;
      } catch (AssertionError | RuntimeException error) {
        if (System.currentTimeMillis() > deadline) throw error;
      }
    }
  }
}
