package penstock.host.connectors;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkTask;
import org.apache.kafka.connect.source.SourceTask;

/**
 * Finds which of Connect's optional methods a task has. Kafka 4 has removed some older ones and never calls them, so a
 * task that acknowledges its records or opens its partitions there would silently not do so.
 */
final class Overrides {
  private Overrides() {}

  /** The task's own method, bound to it. Null if it has none, or only the default of Connect's base class. */
  static MethodHandle find(Object task, String name, Class<?>... parameters) {
    MethodHandles.Lookup lookup = MethodHandles.lookup();
    MethodType type = MethodType.methodType(void.class, parameters);
    try {
      // Reflection would load the types of all the class's methods, and some may be in jars that are optional.
      MethodHandles.Lookup own = MethodHandles.privateLookupIn(task.getClass(), lookup);
      MethodHandle method = own.findVirtual(task.getClass(), name, type);
      Class<?> owner = own.revealDirect(method).getDeclaringClass();
      return owner == SourceTask.class || owner == SinkTask.class ? null : method.bindTo(task);
    } catch (NoSuchMethodException | IllegalAccessException missing) {
      return null;
    }
  }

  static void call(MethodHandle method, Object argument) {
    try {
      method.invoke(argument);
    } catch (RuntimeException | Error unchecked) {
      throw unchecked;
    } catch (Throwable checked) {
      throw new ConnectException(checked);
    }
  }
}
