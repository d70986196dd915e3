package penstock.host.plugins;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.Config;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigValue;
import org.apache.kafka.connect.connector.Connector;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** A plugin's `ConfigDef`, and its verdict on a config, in the shapes of Connect's REST API. */
final class PluginSettings {
  private final Object plugin;
  private final ConfigDef definition;

  PluginSettings(PluginKind kind, Object plugin) {
    this.plugin = plugin;
    ConfigDef declared = switch (kind) {
      case SINK, SOURCE -> ((Connector) plugin).config();
      case TRANSFORMATION -> ((Transformation<?>) plugin).config();
      case PREDICATE -> ((Predicate<?>) plugin).config();
      case CONVERTER -> ((Converter) plugin).config();
      case HEADER_CONVERTER -> ((HeaderConverter) plugin).config();
      case CONFIG_PROVIDER -> null;
    };
    definition = declared == null ? new ConfigDef() : declared;
  }

  List<Map<String, Object>> describe() {
    return definition.configKeys().values().stream().map(PluginSettings::describe).toList();
  }

  /** A connector's own `validate` may connect to its system. Without `mayConnect` such a connector gives no verdict. */
  List<Map<String, Object>> validate(Map<String, String> config, boolean mayConnect) throws NoSuchMethodException {
    if (!(plugin instanceof Connector connector)) return verdicts(definition.validate(config));
    boolean hasOwnChecks = connector.getClass().getMethod("validate", Map.class).getDeclaringClass() != Connector.class;
    if (hasOwnChecks && !mayConnect) return List.of();
    Config validated = connector.validate(config);
    if (validated == null) throw new ConnectException(connector.getClass().getName() + ".validate() returned null.");
    return verdicts(validated.configValues());
  }

  private static Map<String, Object> describe(ConfigDef.ConfigKey key) {
    Map<String, Object> described = new LinkedHashMap<>();
    described.put("name", key.name);
    described.put("type", key.type.name());
    described.put("required", !key.hasDefault());
    described.put("default_value", key.hasDefault() ? ConfigDef.convertToString(key.defaultValue, key.type) : null);
    described.put("importance", key.importance.name());
    described.put("documentation", key.documentation);
    described.put("group", key.group);
    described.put("order_in_group", key.orderInGroup);
    described.put("width", key.width.name());
    described.put("display_name", key.displayName);
    described.put("dependents", key.dependents);
    return described;
  }

  private List<Map<String, Object>> verdicts(List<ConfigValue> values) {
    List<Map<String, Object>> verdicts = new ArrayList<>();
    for (ConfigValue value : values) {
      if (value == null) continue;
      ConfigDef.ConfigKey key = definition.configKeys().get(value.name());
      ConfigDef.Type type = key == null ? null : key.type;
      Map<String, Object> verdict = new LinkedHashMap<>();
      verdict.put("name", value.name());
      verdict.put("value", text(value.value(), type));
      ConfigDef.Type itemType = type == ConfigDef.Type.LIST ? ConfigDef.Type.STRING : type;
      List<Object> recommended = value.recommendedValues() == null ? List.of() : value.recommendedValues();
      verdict.put("recommended_values", recommended.stream().map(each -> text(each, itemType)).toList());
      verdict.put("errors", value.errorMessages().stream().map(String::valueOf).toList());
      verdict.put("visible", value.visible());
      verdicts.add(verdict);
    }
    return verdicts;
  }

  /** A plugin's own `validate` may give a value as the text that it was sent as, whatever the key's type. */
  private static String text(Object value, ConfigDef.Type type) {
    if (value != null && type == ConfigDef.Type.PASSWORD) return "[hidden]";
    return value instanceof String text ? text : ConfigDef.convertToString(value, type);
  }
}
