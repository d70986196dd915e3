import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.sourcelab.kafka.connect.apiclient.Configuration;
import org.sourcelab.kafka.connect.apiclient.KafkaConnectClient;
import org.sourcelab.kafka.connect.apiclient.request.dto.ConnectorPluginConfigDefinition;
import org.sourcelab.kafka.connect.apiclient.request.dto.NewConnectorDefinition;
import org.sourcelab.kafka.connect.apiclient.request.post.PostConnectorRestart;
import org.sourcelab.kafka.connect.apiclient.rest.exceptions.InvalidRequestException;

/** A connector's life through AKHQ's client library. The arguments are the worker's URL and then key=value pairs. */
public class Akhq extends Driver {
  static final String NAME = "driven by akhq";

  public static void main(String[] args) throws Exception {
    var client = new KafkaConnectClient(new Configuration(args[0]));
    var config = new HashMap<String, String>(Map.of("name", NAME));
    for (var pair : List.of(args).subList(1, args.length)) config.put(pair.split("=")[0], pair.split("=", 2)[1]);
    Supplier<Object> states = () -> {
      var status = client.getConnectorStatus(NAME);
      return status.getConnector().get("state") + status.getTasks().stream().map(task -> task.getState()).toList();
    };

    expect("4.4.0", client.getConnectServerVersion().getVersion());
    // This is how AKHQ builds its forms.
    for (var plugin : client.getConnectorPlugins()) {
      var name = plugin.getClassName();
      var form = client.validateConnectorPluginConfig(
          new ConnectorPluginConfigDefinition(name, Map.of("connector.class", name, "topics", "any")));
      expect("name", form.getConfigs().iterator().next().getDefinition().getName());
    }
    var complete = new ConnectorPluginConfigDefinition(config.get("connector.class"), config);
    expect(0, client.validateConnectorPluginConfig(complete).getErrorCount());

    expect(config, client.addConnector(new NewConnectorDefinition(NAME, config)).getConfig());
    await("RUNNING[RUNNING]", states);
    expect(409, errorCode(() -> client.addConnector(new NewConnectorDefinition(NAME, config))));
    expect(List.of(NAME), List.copyOf(client.getConnectors()));
    var all = client.getConnectorsWithAllExpandedMetadata();
    expect(0, all.getDefinitionForConnector(NAME).getTasks().get(0).getTask());
    expect("source", all.getStatusForConnector(NAME).getType());
    expect(1, client.getConnectorTasks(NAME).size());
    expect("RUNNING", client.getConnectorTaskStatus(NAME, 0).getState());
    await(List.of(config.get("topic")), () -> client.getConnectorTopics(NAME).getTopics());

    client.pauseConnector(NAME);
    await("PAUSED[PAUSED]", states);
    client.resumeConnector(NAME);
    await("RUNNING[RUNNING]", states);
    client.restartConnector(NAME);
    client.restartConnectorTask(NAME, 0);
    client.restartConnector(new PostConnectorRestart(NAME).withIncludeTasks(true));
    config.put("batch.size", "10");
    client.updateConnectorConfig(NAME, config);
    expect(config, client.getConnectorConfig(NAME));
    await("RUNNING[RUNNING]", states);

    client.stopConnector(NAME);
    await("STOPPED[]", states);
    client.resetConnectorTopics(NAME);
    await(List.of(), () -> client.getConnectorTopics(NAME).getTopics());
    client.deleteConnector(NAME);
    expect(404, errorCode(() -> client.getConnector(NAME)));
  }

  static int errorCode(Runnable request) {
    try {
      request.run();
    } catch (InvalidRequestException error) {
      return error.getErrorCode();
    }
    throw new AssertionError("The request succeeded");
  }
}
