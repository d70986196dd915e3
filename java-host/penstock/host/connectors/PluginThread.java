package penstock.host.connectors;

import java.util.concurrent.ExecutorService;
import penstock.host.plugins.Plugins;
import penstock.host.session.Handler;
import penstock.host.session.Session;

/** A thread of a session on which a plugin is called, one call at a time and with its own context class loader. */
final class PluginThread {
  private final Session session;
  private final ClassLoader loader;
  private final ExecutorService executor;

  PluginThread(Session session, String name, ClassLoader loader) {
    this.session = session;
    this.loader = loader;
    this.executor = session.newThread(name);
  }

  void serve(String method, Handler handler) {
    session.serve(method, executor, (in, out) -> Plugins.within(loader, () -> {
      handler.handle(in, out);
      return null;
    }));
  }

  /** Has `stop` run after the present call if the session ends, as when the worker's thread dies. */
  void onClose(Runnable stop) {
    session.onClose(() -> executor.submit(() -> Plugins.within(loader, () -> {
      stop.run();
      return null;
    })).get());
  }
}
