package penstock.host.plugins;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.regex.Pattern;

/** Prefers a plugin's own jars to Kafka's, except for the classes that the plugin and the host must share. */
final class PluginClassLoader extends URLClassLoader {
  private static final Pattern SHARED = Pattern.compile(
      "(java|javax|org\\.omg|org\\.w3c\\.dom|org\\.xml\\.sax|org\\.apache\\.kafka|org\\.slf4j|penstock\\.host)\\..*");

  /** Kafka's own plugins, of which a folder in plugin.path may hold another version. */
  private static final Pattern KAFKA_PLUGINS = Pattern.compile(
      "org\\.apache\\.kafka\\.(connect\\.(transforms\\.(?!Transformation$|predicates\\.Predicate$).*"
          + "|(json|file|mirror|mirror-client|converters|tools)\\..*|storage\\.(String|SimpleHeader)Converter)"
          + "|common\\.config\\.provider\\.(?!ConfigProvider$).*)");

  static {
    registerAsParallelCapable();
  }

  PluginClassLoader(URL[] urls) {
    super(urls, PluginClassLoader.class.getClassLoader());
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
    synchronized (getClassLoadingLock(name)) {
      Class<?> loaded = findLoadedClass(name);
      if (loaded != null) return loaded;
      if (!SHARED.matcher(name).matches() || KAFKA_PLUGINS.matcher(name).matches()) {
        try {
          return findClass(name);
        } catch (ClassNotFoundException notInThePlugin) {
          // Kafka's jars may have it.
        }
      }
      return super.loadClass(name, resolve);
    }
  }

  @Override
  public URL getResource(String name) {
    URL own = findResource(name);
    return own == null ? super.getResource(name) : own;
  }

  @Override
  public Enumeration<URL> getResources(String name) throws IOException {
    List<URL> found = Collections.list(findResources(name));
    found.addAll(Collections.list(getParent().getResources(name)));
    return Collections.enumeration(found);
  }
}
