import io.streamthoughts.jikkou.core.config.Configuration;
import io.streamthoughts.jikkou.kafka.connect.api.KafkaConnectApiFactory;
import io.streamthoughts.jikkou.kafka.connect.api.KafkaConnectClientConfig;
import jakarta.ws.rs.WebApplicationException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** A connector's life through Jikkou's client. The arguments are the worker's URL and then key=value pairs. */
public class Jikkou extends Driver {
  static final String NAME = "driven-by-jikkou";

  public static void main(String[] args) throws Exception {
    var config = new HashMap<String, Object>(Map.of("tasks.max", 1));
    for (var pair : List.of(args).subList(1, args.length)) config.put(pair.split("=")[0], pair.split("=", 2)[1]);
    var settings = new KafkaConnectClientConfig(Configuration.from(Map.of("name", "test", "url", args[0])));

    try (var api = KafkaConnectApiFactory.create(settings)) {
      Supplier<Object> states = () -> {
        var status = api.getConnectorStatus(NAME);
        return status.connector().state() + status.tasks().stream().map(task -> task.state()).toList();
      };
      expect("4.4.0", api.getConnectCluster().version());
      expect(400, errorStatus(() -> api.createOrUpdateConnector(NAME, Map.of("connector.class", "Nothing"))));
      expect("1", api.createOrUpdateConnector(NAME, config).config().get("tasks.max"));
      await("RUNNING[RUNNING]", states);
      expect(List.of(NAME), api.listConnectors());
      expect(1, api.getConnector(NAME).tasks().size());

      api.pauseConnector(NAME);
      await("PAUSED[PAUSED]", states);
      api.resumeConnector(NAME);
      await("RUNNING[RUNNING]", states);
      expect(204, api.restartConnector(NAME, false, false).getStatus());
      expect(202, api.restartConnector(NAME, true, false).getStatus());
      config.put("batch.size", 10);
      api.createOrUpdateConnector(NAME, config);
      expect("10", api.getConnectorConfig(NAME).get("batch.size"));
      await("RUNNING[RUNNING]", states);

      api.stopConnector(NAME);
      await("STOPPED[]", states);
      api.deleteConnector(NAME);
      expect(404, errorStatus(() -> api.getConnector(NAME)));
    }
  }

  /** The client wraps the HTTP failure in an exception of its own. */
  static int errorStatus(Runnable request) {
    try {
      request.run();
    } catch (RuntimeException error) {
      for (Throwable cause = error; cause != null; cause = cause.getCause()) {
        if (cause instanceof WebApplicationException failure) return failure.getResponse().getStatus();
      }
      throw error;
    }
    throw new AssertionError("The request succeeded");
  }
}
