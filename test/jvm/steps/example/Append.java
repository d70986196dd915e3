package example;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.components.Versioned;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.errors.RetriableException;
import org.apache.kafka.connect.sink.SinkRecord;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Appends a text to string values. Some values make it misbehave. Those that name a file do so until it is deleted. */
public class Append<R extends ConnectRecord<R>> extends Base<R> implements Versioned {
  private static final Logger log = LoggerFactory.getLogger(Append.class);
  private static final List<byte[]> HOARD = new ArrayList<>();

  private String text;
  private int outages = 2;

  @Override
  public String version() {
    return "1.2.3";
  }

  @Override
  public ConfigDef config() {
    return new ConfigDef()
        .define("text", ConfigDef.Type.STRING, ConfigDef.Importance.HIGH, "What to append.")
        .define("times", ConfigDef.Type.INT, 1, ConfigDef.Range.atLeast(1), ConfigDef.Importance.LOW, "How often.");
  }

  @Override
  public void configure(Map<String, ?> config) {
    Map<String, Object> parsed = config().parse(config);
    text = ((String) parsed.get("text")).repeat((Integer) parsed.get("times"));
  }

  @Override
  public R apply(R record) {
    if (!(record.value() instanceof String value)) return record;
    String[] words = value.split(" ");
    if (words.length == 1 || new File(words[1]).delete()) misbehave(words[0]);
    if (value.equals("drop")) return null;
    String suffix = value.equals("where") && record instanceof SinkRecord sink
        ? "@" + sink.originalTopic() + ":" + sink.kafkaOffset()
        : text;
    return record.newRecord(record.topic(), record.kafkaPartition(), record.keySchema(), record.key(),
        record.valueSchema(), words[0] + suffix, record.timestamp());
  }

  private void misbehave(String how) {
    switch (how) {
      case "bad" -> throw new DataException("This value is bad");
      case "flaky" -> {
        if (outages-- > 0) throw new RetriableException("The service is away");
      }
      case "print" -> {
        System.out.write(new byte[] {0, 0, 0, 9, 1, -1, -2, '\n'}, 0, 8);
        System.out.println("printed " + text);
        log.info("logged {}", text);
        log.debug("whispered {}", text);
      }
      case "exit" -> Runtime.getRuntime().halt(7);
      case "hoard" -> {
        for (;;) HOARD.add(new byte[1 << 20]);
      }
      case "hang" -> {
        for (;;) java.util.concurrent.locks.LockSupport.park();
      }
      default -> {}
    }
  }
}
