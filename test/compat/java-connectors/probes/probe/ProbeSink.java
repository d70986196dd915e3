package probe;

import java.io.File;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.errors.RetriableException;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** Does what its records say. */
public class ProbeSink extends SinkConnector {
  private Map<String, String> config;

  @Override
  public void start(Map<String, String> given) {
    config = given;
  }

  @Override
  public List<Map<String, String>> taskConfigs(int maxTasks) {
    return Collections.nCopies(maxTasks, config);
  }

  @Override
  public Class<? extends Task> taskClass() {
    return config.containsKey("old") ? OldTask.class : CurrentTask.class;
  }

  @Override
  public void stop() {}

  @Override
  public boolean alterOffsets(Map<String, String> given, Map<TopicPartition, Long> offsets) {
    if (offsets.containsValue(13L)) throw new ConnectException("Not 13.");
    new Journal(given).note("alter " + offsets.values().iterator().next());
    return true;
  }

  @Override
  public ConfigDef config() {
    return new ConfigDef();
  }

  @Override
  public String version() {
    return "1";
  }

  public abstract static class JournalTask extends SinkTask {
    protected Journal journal;

    @Override
    public void start(Map<String, String> config) {
      journal = new Journal(config);
    }

    @Override
    public void stop() {
      journal.note("stop");
    }

    @Override
    public String version() {
      return "1";
    }
  }

  public static class CurrentTask extends JournalTask {
    private final Set<Long> seen = new HashSet<>();
    private final List<SinkRecord> rejected = new ArrayList<>();
    private Map<TopicPartition, OffsetAndMetadata> chosen = Map.of();
    private TopicPartition paused;
    private boolean mustFail;

    @Override
    public void open(Collection<TopicPartition> partitions) {
      journal.note("open " + context.assignment().size());
    }

    @Override
    public void put(Collection<SinkRecord> records) {
      for (SinkRecord record : records) {
        journal.note("put " + record.value());
        obey(record, ((String) record.value()).split(" "));
      }
      if (paused == null) return;
      context.timeout(20);
      if (!new File(journal.config().get("gate")).exists()) return;
      journal.note("resume");
      context.resume(paused);
      paused = null;
    }

    private void obey(SinkRecord record, String[] words) {
      TopicPartition partition = new TopicPartition(record.originalTopic(), record.originalKafkaPartition());
      boolean isFirst = seen.add(record.originalKafkaOffset());
      switch (words[0]) {
        case "written" -> chosen = Map.of(partition, new OffsetAndMetadata(Long.parseLong(words[1]), "mine"));
        case "request" -> context.requestCommit();
        case "unflushable" -> mustFail = isFirst;
        case "seek" -> {
          if (isFirst) context.offset(partition, Long.parseLong(words[1]));
        }
        case "busy" -> {
          context.timeout(20);
          if (isFirst) throw new RetriableException("Busy.");
        }
        case "bad" -> rejected.add(record);
        case "bad-copy" -> rejected.add(
            new SinkRecord(partition.topic(), partition.partition(), null, null, null, null, record.kafkaOffset()));
        case "bad-now" -> reportAndWait(record);
        case "transact" -> commitLater(partition, record.originalKafkaOffset() + 1);
        case "pause" -> context.pause(paused = partition);
        default -> journal.misbehave(words[0]);
      }
    }

    /** Commits an offset in a transaction that outlives the task, and ends once the file `gate` is there. */
    private void commitLater(TopicPartition partition, long offset) {
      Map<String, Object> config = Map.of(
          "bootstrap.servers", journal.config().get("bootstrap"), "transactional.id", partition.topic());
      var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
      producer.initTransactions();
      producer.beginTransaction();
      producer.sendOffsetsToTransaction(Map.of(partition, new OffsetAndMetadata(offset)), consumer().groupMetadata());
      new Thread(() -> {
        while (!new File(journal.config().get("gate")).exists()) LockSupport.parkNanos(20_000_000);
        producer.commitTransaction();
        producer.close();
      }).start();
      journal.note("transaction open");
    }

    private Consumer<?, ?> consumer() {
      try {
        Field field = context.getClass().getDeclaredField("consumer");
        field.setAccessible(true);
        return (Consumer<?, ?>) field.get(context);
      } catch (ReflectiveOperationException missing) {
        throw new ConnectException(missing);
      }
    }

    private void reportAndWait(SinkRecord record) {
      if (context.errantRecordReporter() == null) throw new ConnectException("There is no reporter.");
      try {
        context.errantRecordReporter().report(record, new IllegalStateException("Not this one.")).get();
        journal.note("reported");
      } catch (InterruptedException | ExecutionException failure) {
        throw new ConnectException(failure);
      }
    }

    @Override
    public Map<TopicPartition, OffsetAndMetadata> preCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {
      journal.note("flush " + offsets.values().stream().map(one -> "" + one.offset()).sorted().collect(Collectors.joining(",")));
      if (mustFail) {
        mustFail = false;
        throw new ConnectException("The flush failed.");
      }
      for (SinkRecord record : rejected) {
        try {
          context.errantRecordReporter().report(record, new IllegalStateException("Not this one."));
        } catch (ConnectException untolerated) {
          journal.note("ignored a failure");
        }
      }
      rejected.clear();
      return chosen;
    }

    @Override
    public void close(Collection<TopicPartition> partitions) {
      journal.note("close");
    }
  }

  /** Has only `flush`, and the methods that Kafka 4 has removed. It writes its records when it is flushed. */
  public static class OldTask extends JournalTask {
    private final List<Object> unwritten = new ArrayList<>();

    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
      journal.note("assigned " + partitions.size());
    }

    @Override
    public void put(Collection<SinkRecord> records) {
      for (SinkRecord record : records) {
        journal.misbehave((String) record.value());
        unwritten.add(record.value());
      }
    }

    @Override
    public void flush(Map<TopicPartition, OffsetAndMetadata> offsets) {
      for (Object value : unwritten) journal.note("wrote " + value);
      unwritten.clear();
    }

    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
      journal.note("revoked " + partitions.size());
    }
  }
}
