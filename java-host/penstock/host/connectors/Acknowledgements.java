package penstock.host.connectors;

import java.lang.invoke.MethodHandle;
import java.util.BitSet;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;
import org.slf4j.LoggerFactory;
import penstock.host.wire.WireReader;

/** Keeps a task's records until Kafka has them, to call `commitRecord` with the very objects that were polled. */
final class Acknowledgements {
  /** `crossed` marks the records that the worker was given. */
  private record Batch(List<SourceRecord> records, BitSet crossed) {}

  /** False if the task has no `commitRecord`, so that nothing need be kept. */
  final boolean areWanted;
  private final SourceTask task;
  private final MethodHandle oldCommitRecord;
  private final Queue<Batch> batches = new ConcurrentLinkedQueue<>();

  Acknowledgements(SourceTask task) {
    this.task = task;
    boolean hasCurrent = Overrides.find(task, "commitRecord", SourceRecord.class, RecordMetadata.class) != null;
    oldCommitRecord = hasCurrent ? null : Overrides.find(task, "commitRecord", SourceRecord.class);
    areWanted = hasCurrent || oldCommitRecord != null;
  }

  void expect(List<SourceRecord> records, BitSet crossed) {
    if (areWanted) batches.add(new Batch(records, crossed));
  }

  /** Takes the metadata of the oldest batch. As in Connect, a failure is only logged: the record is in Kafka. */
  void receive(WireReader in) {
    Batch batch = batches.remove();
    String topic = null;
    for (int i = 0; i < batch.records.size(); i++) {
      RecordMetadata metadata = null;
      if (batch.crossed.get(i) && in.bool()) {
        if (in.bool()) topic = in.string();
        TopicPartition partition = new TopicPartition(topic, in.int32());
        metadata = new RecordMetadata(partition, in.int64(), 0, in.int64(), in.int32(), in.int32());
      }
      try {
        if (oldCommitRecord == null) task.commitRecord(batch.records.get(i), metadata);
        else Overrides.call(oldCommitRecord, batch.records.get(i));
      } catch (Exception failure) {
        LoggerFactory.getLogger(Acknowledgements.class).error("The task's commitRecord failed", failure);
      }
    }
  }
}
