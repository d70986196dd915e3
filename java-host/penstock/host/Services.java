package penstock.host;

import penstock.host.chain.ChainService;
import penstock.host.connectors.ConnectorService;
import penstock.host.plugins.PluginService;
import penstock.host.session.Session;

/** The methods that every session begins with. A method that starts a plugin adds those that drive it. */
final class Services {
  private Services() {}

  static void offer(Session session) {
    PluginService.offer(session);
    ChainService.offer(session);
    ConnectorService.offer(session);
  }
}
