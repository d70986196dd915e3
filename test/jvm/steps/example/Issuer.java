package example;

import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.kafka.common.config.ConfigData;
import org.apache.kafka.common.config.provider.ConfigProvider;

/** Like a vault that issues logins: each value tells which keys were asked for together with it. */
public class Issuer implements ConfigProvider {
  private String prefix;

  @Override
  public void configure(Map<String, ?> config) {
    prefix = (String) config.get("prefix");
  }

  @Override
  public ConfigData get(String path) {
    return new ConfigData(Map.of());
  }

  @Override
  public ConfigData get(String path, Set<String> keys) {
    return new ConfigData(keys.stream().collect(Collectors.toMap(key -> key, key -> prefix + key + "-of-" + keys.size())));
  }

  @Override
  public void close() {}
}
