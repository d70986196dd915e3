import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Prints each committed record's topic, partition, key and value. Arguments: brokers, partitions a topic, topics. */
public class Reader {
  public static void main(String[] args) {
    Map<String, Object> config = Map.of(
        "bootstrap.servers", args[0],
        "isolation.level", "read_committed",
        // With a policy, the consumer goes back to where a truncated log diverges, and does not throw.
        "auto.offset.reset", "earliest",
        "request.timeout.ms", 2000,
        "socket.connection.setup.timeout.ms", 2000,
        "fetch.max.wait.ms", 200,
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
          lines.append(record.topic() + "\t" + record.partition() + "\t" + record.key() + "\t" + record.value() + "\n");
        }
        System.out.print(lines);
        System.out.flush();
      }
    }
  }
}
