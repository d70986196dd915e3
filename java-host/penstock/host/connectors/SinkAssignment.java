package penstock.host.connectors;

import java.lang.reflect.Proxy;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.errors.IllegalWorkerStateException;
import penstock.host.session.Session;
import penstock.host.wire.WireReader;

/** The partitions that a sink task holds, and what it asks of the worker's consumer. Any thread may call it. */
final class SinkAssignment {
  private final Session session;
  /** As in Connect, a partition stays paused if a rebalance gives it back to the task. */
  private final Set<TopicPartition> paused = new HashSet<>();
  /** Seeks that were asked for while the task had no partitions, as in its start. */
  private final Map<TopicPartition, Long> earlySeeks = new HashMap<>();
  private Set<TopicPartition> partitions = Set.of();
  private Map<String, Object> member;

  SinkAssignment(Session session) {
    this.session = session;
  }

  synchronized void begin(Set<TopicPartition> assigned, Map<String, Object> newMember) {
    partitions = Collections.unmodifiableSet(assigned);
    member = newMember;
    paused.retainAll(assigned);
    paused.forEach(partition -> tell("pause", partition));
    earlySeeks.keySet().retainAll(assigned);
    earlySeeks.forEach(this::seek);
    earlySeeks.clear();
  }

  synchronized void end() {
    partitions = Set.of();
  }

  synchronized Set<TopicPartition> partitions() {
    return partitions;
  }

  synchronized void seek(TopicPartition partition, long offset) {
    if (offset < 0) throw new IllegalArgumentException("Cannot seek to " + offset + " in " + partition);
    if (partitions.isEmpty()) earlySeeks.put(partition, offset);
    else session.notice("seek", out -> out.string(partition.topic()).int32(partition.partition()).int64(offset));
  }

  synchronized void setPaused(Collection<TopicPartition> chosen, boolean isPaused) {
    String request = isPaused ? "pause" : "resume";
    if (!partitions.containsAll(chosen)) {
      throw new IllegalWorkerStateException("A task may not " + request + " partitions that are not assigned to it.");
    }
    for (TopicPartition partition : chosen) {
      if (isPaused ? paused.add(partition) : paused.remove(partition)) tell(request, partition);
    }
  }

  /**
   * Stands for the consumer, which some sinks take out of their context by reflection. Iceberg's does, to commit the
   * group's offsets in a transaction of its own.
   */
  @SuppressWarnings("unchecked")
  Consumer<byte[], byte[]> asConsumer() {
    Class<?>[] types = {Consumer.class};
    return (Consumer<byte[], byte[]>) Proxy.newProxyInstance(Consumer.class.getClassLoader(), types,
        (proxy, method, arguments) -> switch (method.getName()) {
          case "assignment" -> partitions();
          case "groupMetadata" -> groupMetadata();
          case "committed" -> committed((Set<TopicPartition>) arguments[0]);
          case "seek" -> {
            long offset = arguments[1] instanceof OffsetAndMetadata full ? full.offset() : (Long) arguments[1];
            seek((TopicPartition) arguments[0], offset);
            yield null;
          }
          case "toString" -> "the worker's consumer";
          default -> throw new UnsupportedOperationException(
              "The plugin calls the consumer's " + method.getName() + ", which is not part of Connect's API.");
        });
  }

  @SuppressWarnings({"deprecation", "removal"})
  private synchronized ConsumerGroupMetadata groupMetadata() {
    return new ConsumerGroupMetadata((String) member.get("groupId"), (Integer) member.get("generation"),
        (String) member.get("memberId"), Optional.ofNullable((String) member.get("groupInstanceId")));
  }

  private Map<TopicPartition, OffsetAndMetadata> committed(Set<TopicPartition> wanted) {
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    WireReader in = session.call("committedOffsets", out -> {});
    while (in.hasMore()) offsets.put(new TopicPartition(in.string(), in.int32()), new OffsetAndMetadata(in.int64()));
    offsets.keySet().retainAll(wanted);
    return offsets;
  }

  private void tell(String request, TopicPartition partition) {
    session.notice(request, out -> out.string(partition.topic()).int32(partition.partition()));
  }
}
