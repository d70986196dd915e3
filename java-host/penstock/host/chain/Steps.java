package penstock.host.chain;

import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.ConverterConfig;
import org.apache.kafka.connect.storage.ConverterType;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;
import penstock.host.plugins.Plugins;
import penstock.host.session.Session;

/** Makes steps from the worker's `JavaStep`s, which src/jvm/plugins/chain.ts declares. Their plugins close with the session. */
final class Steps {
  private Steps() {}

  static <R extends ConnectRecord<R>> Step<R> create(Session session, Map<String, Object> spec) throws Exception {
    String action = (String) spec.get("action");
    if (action.equals("filter")) return filter(session, spec.get("plugin"));
    PluginSpec plugin = PluginSpec.of(spec.get("plugin"));
    if (action.equals("transform")) return transform(session, plugin, spec);
    boolean serializes = action.equals("serialize");
    String role = (String) spec.get("role");
    if (role.equals("header")) {
      Map<String, String> config = new HashMap<>(plugin.config);
      config.put(ConverterConfig.TYPE_CONFIG, ConverterType.HEADER.getName());
      HeaderConverter converter = plugin.start(session, HeaderConverter.class, created -> created.configure(config));
      return plugin.<R>within(
          serializes ? Conversions.<R>serializeHeaders(converter) : Conversions.<R>deserializeHeaders(converter));
    }
    boolean isKey = role.equals("key");
    Converter converter = plugin.start(session, Converter.class, created -> created.configure(plugin.config, isKey));
    return plugin.<R>within(
        serializes ? Conversions.<R>serialize(converter, isKey) : Conversions.<R>deserialize(converter, isKey));
  }

  @SuppressWarnings("unchecked")
  private static <R extends ConnectRecord<R>> Step<R> transform(
      Session session, PluginSpec plugin, Map<String, Object> spec) throws Exception {
    Transformation<R> transformation =
        plugin.start(session, Transformation.class, created -> created.configure(plugin.config));
    Step<R> step = plugin.<R>within(transformation::apply);
    if (spec.get("predicate") == null) return step;
    Step<R> filter = filter(session, spec.get("predicate"));
    boolean negate = Boolean.TRUE.equals(spec.get("negate"));
    return record -> (filter.apply(record) != null) != negate ? step.apply(record) : record;
  }

  /** A predicate, as a step that keeps the records for which it holds. */
  @SuppressWarnings("unchecked")
  private static <R extends ConnectRecord<R>> Step<R> filter(Session session, Object spec) throws Exception {
    PluginSpec plugin = PluginSpec.of(spec);
    Predicate<R> predicate = plugin.start(session, Predicate.class, created -> created.configure(plugin.config));
    return plugin.<R>within(record -> predicate.test(record) ? record : null);
  }

  private record PluginSpec(String location, String className, Map<String, String> config) {
    @SuppressWarnings("unchecked")
    static PluginSpec of(Object spec) {
      Map<String, Object> fields = (Map<String, Object>) spec;
      return new PluginSpec((String) fields.get("location"), (String) fields.get("className"),
          (Map<String, String>) fields.get("config"));
    }

    <T> T start(Session session, Class<T> type, Consumer<T> configure) throws Exception {
      return Plugins.start(session, location, className, type, configure);
    }

    <R extends ConnectRecord<R>> Step<R> within(Step<R> step) {
      ClassLoader loader = Plugins.loader(location);
      return record -> {
        Thread thread = Thread.currentThread();
        ClassLoader before = thread.getContextClassLoader();
        thread.setContextClassLoader(loader);
        try {
          return step.apply(record);
        } finally {
          thread.setContextClassLoader(before);
        }
      };
    }
  }
}
