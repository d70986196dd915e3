package penstock.host.plugins;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Driver;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;
import penstock.host.session.Session;

/** Loads plugins. A location is a jar or a folder in plugin.path, and has one class loader. Kafka's own jars are "". */
public final class Plugins {
  private static final Map<String, ClassLoader> LOADERS = new ConcurrentHashMap<>();

  private Plugins() {}

  public static ClassLoader loader(String location) {
    return location.isEmpty() ? Plugins.class.getClassLoader() : LOADERS.computeIfAbsent(location, Plugins::open);
  }

  /** Throws what the plugin's constructor throws. */
  public static <T> T create(String location, String className, Class<T> type) throws Exception {
    ClassLoader loader = loader(location);
    try {
      return within(loader, () -> loader.loadClass(className).asSubclass(type).getConstructor().newInstance());
    } catch (InvocationTargetException wrapper) {
      throw wrapper.getCause() instanceof Exception cause ? cause : wrapper;
    }
  }

  /** Creates and configures a plugin, which is closed with the session if it can be closed. */
  public static <T> T start(Session session, String location, String className, Class<T> type, Consumer<T> configure)
      throws Exception {
    ClassLoader loader = loader(location);
    T plugin = create(location, className, type);
    if (plugin instanceof AutoCloseable closeable) {
      session.onClose(() -> within(loader, () -> {
        closeable.close();
        return null;
      }));
    }
    return within(loader, () -> {
      configure.accept(plugin);
      MetricRegistry.offerTo(plugin);
      return plugin;
    });
  }

  /** Runs a plugin's code with the thread's context class loader set, by which plugins find their other classes. */
  public static <T> T within(ClassLoader loader, Callable<T> work) throws Exception {
    Thread thread = Thread.currentThread();
    ClassLoader before = thread.getContextClassLoader();
    thread.setContextClassLoader(loader);
    try {
      return work.call();
    } finally {
      thread.setContextClassLoader(before);
    }
  }

  /** The archives at a location, at any depth. A folder with none is taken for a tree of class files. */
  static List<Path> classPathOf(String location) throws IOException {
    Path root = Path.of(location);
    try (Stream<Path> files = Files.walk(root, FileVisitOption.FOLLOW_LINKS)) {
      List<Path> archives = files.filter(Plugins::isArchive).sorted().toList();
      return archives.isEmpty() ? List.of(root) : archives;
    }
  }

  private static boolean isArchive(Path path) {
    String name = path.toString().toLowerCase(Locale.ROOT);
    return (name.endsWith(".jar") || name.endsWith(".zip")) && Files.isRegularFile(path);
  }

  private static ClassLoader open(String location) {
    try {
      List<URL> urls = new ArrayList<>();
      for (Path path : classPathOf(location)) urls.add(path.toUri().toURL());
      ClassLoader loader = new PluginClassLoader(urls.toArray(URL[]::new));
      registerJdbcDrivers(loader);
      return loader;
    } catch (IOException unreadable) {
      throw new UncheckedIOException(unreadable);
    }
  }

  /** DriverManager looks for drivers only once, and so would miss those of every plugin but the first. */
  private static void registerJdbcDrivers(ClassLoader loader) {
    Iterator<Driver> drivers = ServiceLoader.load(Driver.class, loader).iterator();
    for (;;) {
      try {
        if (!drivers.hasNext()) return;
        drivers.next();
      } catch (ServiceConfigurationError | LinkageError broken) {
        LoggerFactory.getLogger(Plugins.class).debug("Skipping a JDBC driver", broken);
      }
    }
  }
}
