import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.*;
import org.apache.kafka.common.serialization.*;

/** Kafka's own client, as the judge of Penstock's. */
public class Peer {
  public static void main(String[] args) throws Exception {
    if (args[0].equals("echo")) echo(args[1], args[2], args[3], Integer.parseInt(args[4]));
    else moveLeaders(args[1], args[2]);
  }

  /** Copies records to `<prefix>-<codec>` under each codec, leaving their partitions to the default partitioner. */
  static void echo(String brokers, String topic, String prefix, int count) {
    List<ConsumerRecord<byte[], byte[]>> records = new ArrayList<>();
    Map<String, Object> config = Map.of("bootstrap.servers", brokers, "auto.offset.reset", "earliest");
    try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      consumer.assign(consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList());
      while (records.size() < count) consumer.poll(Duration.ofMillis(200)).forEach(records::add);
    }
    for (String codec : List.of("none", "gzip", "snappy", "lz4", "zstd")) {
      config = Map.of("bootstrap.servers", brokers, "compression.type", codec, "batch.size", 200_000, "linger.ms", 1000);
      try (var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer())) {
        for (var r : records) {
          producer.send(new ProducerRecord<>(prefix + "-" + codec, null, r.timestamp(), r.key(), r.value(), r.headers()));
        }
      }
    }
  }

  /** Gives every partition to its next replica, round after round. */
  static void moveLeaders(String brokers, String topic) throws Exception {
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", brokers))) {
      for (int round = 0; round < 4; round++) {
        Map<TopicPartition, Optional<NewPartitionReassignment>> moves = new HashMap<>();
        for (var info : admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions()) {
          List<Integer> replicas = new ArrayList<>(info.replicas().stream().map(Node::id).toList());
          Collections.rotate(replicas, 1);
          moves.put(new TopicPartition(topic, info.partition()), Optional.of(new NewPartitionReassignment(replicas)));
        }
        admin.alterPartitionReassignments(moves).all().get();
        admin.electLeaders(ElectionType.PREFERRED, moves.keySet()).partitions().get();
        Thread.sleep(300);
      }
    }
  }
}
