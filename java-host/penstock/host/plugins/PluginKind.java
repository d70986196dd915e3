package penstock.host.plugins;

import java.util.Locale;
import org.apache.kafka.common.config.provider.ConfigProvider;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** The kinds of plugin, each with the type that its classes extend. */
enum PluginKind {
  SINK(SinkConnector.class),
  SOURCE(SourceConnector.class),
  TRANSFORMATION(Transformation.class),
  PREDICATE(Predicate.class),
  CONVERTER(Converter.class),
  HEADER_CONVERTER(HeaderConverter.class),
  CONFIG_PROVIDER(ConfigProvider.class);

  final Class<?> type;

  PluginKind(Class<?> type) {
    this.type = type;
  }

  static PluginKind named(String name) {
    return valueOf(name.toUpperCase(Locale.ROOT));
  }

  /** As the worker and the REST API spell it. */
  String label() {
    return name().toLowerCase(Locale.ROOT);
  }
}
