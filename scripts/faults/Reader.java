import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Prints the topic and value of each committed record. Arguments: brokers, partitions in each topic, topics. */
public class Reader {
  public static void main(String[] args) {
    Map<String, Object> config = Map.of(
        "bootstrap.servers", args[0],
        "isolation.level", "read_committed",
        "auto.offset.reset", "none",
        "fetch.max.wait.ms", 100,
        "metadata.max.age.ms", 2000);
    List<TopicPartition> partitions = new ArrayList<>();
    for (String topic : List.of(args).subList(2, args.length)) {
      for (int index = 0; index < Integer.parseInt(args[1]); index++) partitions.add(new TopicPartition(topic, index));
    }
    try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
      consumer.assign(partitions);
      for (TopicPartition partition : partitions) consumer.seek(partition, 0);
      while (true) {
        StringBuilder lines = new StringBuilder();
        for (var record : consumer.poll(Duration.ofSeconds(1))) {
          lines.append("record ").append(record.topic()).append(' ').append(record.value()).append('\n');
        }
        System.out.print(lines);
        System.out.flush();
      }
    }
  }
}
