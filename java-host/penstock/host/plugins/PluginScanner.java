package penstock.host.plugins;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.kafka.connect.components.Versioned;

/** Finds the plugins at one location, by their service manifests and, for plugins that have none, by their classes. */
final class PluginScanner {
  final List<Map<String, String>> plugins = new ArrayList<>();
  /** One for each class or jar that was skipped, with the reason. */
  final List<String> warnings = new ArrayList<>();

  private final String location;
  private final ClassLoader loader;
  private final Map<String, ClassHeader> classes = new HashMap<>();

  PluginScanner(String location) {
    this.location = location;
    loader = Plugins.loader(location);
  }

  void scan(boolean readsClasses) throws IOException {
    if (readsClasses) for (Path path : Plugins.classPathOf(location)) readClasses(path);
    for (PluginKind kind : PluginKind.values()) {
      Set<String> names = namesInManifests(kind);
      Map<String, Boolean> known = new HashMap<>();
      for (ClassHeader header : classes.values()) {
        if (header.isPublicAndConcrete() && isOfKind(header.name(), kind, known)) names.add(header.name());
      }
      for (String name : names) add(kind, name);
    }
  }

  private Set<String> namesInManifests(PluginKind kind) throws IOException {
    String resource = "META-INF/services/" + kind.type.getName();
    Enumeration<URL> manifests =
        loader instanceof URLClassLoader own ? own.findResources(resource) : loader.getResources(resource);
    Set<String> names = new TreeSet<>();
    for (URL manifest : Collections.list(manifests)) {
      try (InputStream in = manifest.openStream()) {
        new String(in.readAllBytes(), UTF_8).lines().forEach(line -> names.add(line.replaceFirst("#.*", "").strip()));
      }
    }
    names.remove("");
    return names;
  }

  private void readClasses(Path path) {
    try {
      if (Files.isDirectory(path)) readFolder(path);
      else readArchive(path);
    } catch (IOException unreadable) {
      warnings.add("Skipping " + path + " in plugin.path: " + unreadable.getMessage());
    }
  }

  private void readFolder(Path folder) throws IOException {
    try (Stream<Path> files = Files.walk(folder, FileVisitOption.FOLLOW_LINKS)) {
      for (Path file : files.filter(each -> each.toString().endsWith(".class")).toList()) {
        remember(folder.relativize(file).toString(), Files.readAllBytes(file));
      }
    }
  }

  private void readArchive(Path path) throws IOException {
    try (ZipFile archive = new ZipFile(path.toFile())) {
      for (ZipEntry entry : Collections.list(archive.entries())) {
        if (!entry.getName().endsWith(".class")) continue;
        try (InputStream in = archive.getInputStream(entry)) {
          remember(entry.getName(), in.readAllBytes());
        }
      }
    }
  }

  /** A class that is not where its name says, such as one for another Java version, cannot be loaded from there. */
  private void remember(String path, byte[] file) {
    try {
      ClassHeader header = ClassHeader.parse(file);
      boolean isLoadable = path.equals(header.name().replace('.', '/') + ".class");
      if (isLoadable && !header.supertypes().isEmpty()) classes.putIfAbsent(header.name(), header);
    } catch (RuntimeException notAClass) {
      // Some jars hold encrypted or damaged files under such names, which their plugins never load.
    }
  }

  private boolean isOfKind(String name, PluginKind kind, Map<String, Boolean> known) {
    Boolean answer = known.putIfAbsent(name, false);
    if (answer != null) return answer;
    ClassHeader header = classes.get(name);
    answer = isKafkaClassOfKind(name, kind)
        || (header != null && header.supertypes().stream().anyMatch(supertype -> isOfKind(supertype, kind, known)));
    known.put(name, answer);
    return answer;
  }

  private boolean isKafkaClassOfKind(String name, PluginKind kind) {
    if (classes.containsKey(name) && !name.startsWith("org.apache.kafka.connect.")) return false;
    try {
      return kind.type.isAssignableFrom(Class.forName(name, false, Plugins.loader("")));
    } catch (ClassNotFoundException | LinkageError notKafkas) {
      return false;
    }
  }

  private void add(PluginKind kind, String name) {
    try {
      // Many plugins bring a copy of Kafka's jars, whose shared classes are not theirs.
      if (loader.loadClass(name).getClassLoader() != loader) return;
      Object plugin = Plugins.create(location, name, kind.type);
      plugins.add(Map.of("kind", kind.label(), "className", name, "location", location, "version", versionOf(plugin)));
    } catch (Exception | LinkageError broken) {
      Throwable cause = broken.getCause() == null ? broken : broken.getCause();
      String where = location.isEmpty() ? "KAFKA_HOME" : location;
      warnings.add("Skipping the plugin " + name + " in " + where + ": " + cause);
    }
  }

  /** Connect calls it "undefined" if a plugin tells no version. */
  private String versionOf(Object plugin) {
    try {
      String version = plugin instanceof Versioned versioned ? Plugins.within(loader, versioned::version) : null;
      return version == null ? "undefined" : version;
    } catch (Exception | LinkageError failure) {
      return "undefined";
    }
  }
}
