package penstock.host.plugins;

import penstock.host.session.Session;
import penstock.host.wire.WireReader;

/** What the worker asks of plugins apart from running them: which there are, their settings, and placeholders' values. */
public final class PluginService {
  private PluginService() {}

  @FunctionalInterface
  private interface Question {
    Object askOf(PluginSettings settings) throws Exception;
  }

  public static void offer(Session session) {
    session.serve("plugins.scan", (in, out) -> {
      PluginScanner scanner = new PluginScanner(in.string());
      scanner.scan(in.bool());
      out.plain(scanner.plugins).plain(scanner.warnings);
    });
    session.serve("plugins.describe", (in, out) -> out.plain(ask(in, PluginSettings::describe)));
    session.serve("plugins.validate", (in, out) -> out.plain(ask(in, each -> each.validate(in.plain(), in.bool()))));
    session.serve("plugins.resolve", (in, out) ->
        out.plain(Providers.resolve(in.string(), in.string(), in.plain(), in.string(), in.plain())));
  }

  /** The instance is never configured or started, so it has nothing to close. */
  private static Object ask(WireReader in, Question question) throws Exception {
    PluginKind kind = PluginKind.named(in.string());
    String location = in.string();
    Object plugin = Plugins.create(location, in.string(), kind.type);
    return Plugins.within(Plugins.loader(location), () -> question.askOf(new PluginSettings(kind, plugin)));
  }
}
