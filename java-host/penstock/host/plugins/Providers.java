package penstock.host.plugins;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.common.config.ConfigData;
import org.apache.kafka.common.config.provider.ConfigProvider;

/** The worker's config providers. Each lives as long as the host, since configuring one often means logging in. */
final class Providers {
  private record Spec(String location, String className, Map<String, String> config) {}

  private record Request(Spec provider, String path, Set<String> keys) {}

  private record Lease(Map<String, String> values, long expiresAtNanos) {}

  private static final Map<Spec, ConfigProvider> PROVIDERS = new ConcurrentHashMap<>();
  /** A value with a lifetime is kept for that long, since a provider may issue a new login each time that it is asked. */
  private static final Map<Request, Lease> LEASES = new ConcurrentHashMap<>();

  private Providers() {}

  static Map<String, String> resolve(
      String location, String className, Map<String, String> config, String path, List<String> keys) throws Exception {
    Request request = new Request(new Spec(location, className, config), path, Set.copyOf(keys));
    LEASES.values().removeIf(lease -> lease.expiresAtNanos - System.nanoTime() <= 0);
    Lease lease = LEASES.get(request);
    if (lease != null) return lease.values;
    ClassLoader loader = Plugins.loader(location);
    ConfigData data = Plugins.within(loader, () -> provider(request.provider).get(path, request.keys));
    if (data.ttl() != null && data.ttl() > 0) {
      LEASES.put(request, new Lease(data.data(), System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(data.ttl())));
    }
    return data.data();
  }

  private static synchronized ConfigProvider provider(Spec spec) throws Exception {
    ConfigProvider provider = PROVIDERS.get(spec);
    if (provider == null) {
      provider = Plugins.create(spec.location, spec.className, ConfigProvider.class);
      provider.configure(spec.config);
      MetricRegistry.offerTo(provider);
      PROVIDERS.put(spec, provider);
    }
    return provider;
  }
}
