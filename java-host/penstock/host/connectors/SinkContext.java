package penstock.host.connectors;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.apache.kafka.connect.runtime.WorkerSinkTaskContext;
import org.apache.kafka.connect.sink.ErrantRecordReporter;
import org.apache.kafka.connect.sink.SinkRecord;
import penstock.host.session.Session;
import penstock.host.wire.Failures;

/** A sink task's context. It extends Connect's own only for the sinks that look in that class for the consumer. */
final class SinkContext extends WorkerSinkTaskContext {
  /** Other sinks look in the context's own class. */
  private final Consumer<byte[], byte[]> consumer;
  private final Session session;
  private final Map<String, String> config;
  private final SinkAssignment assignment;
  private final MetricsFeed metrics;
  private final Executor deadLetterThread;

  SinkContext(Session session, Map<String, String> config, SinkAssignment assignment, boolean reportsErrors) {
    super(assignment.asConsumer(), null, null);
    this.consumer = assignment.asConsumer();
    this.session = session;
    this.config = config;
    this.assignment = assignment;
    metrics = new MetricsFeed(session);
    deadLetterThread = reportsErrors ? session.newThread("dead-letters") : null;
  }

  @Override
  public Map<String, String> configs() {
    return config;
  }

  @Override
  public void offset(Map<TopicPartition, Long> offsets) {
    offsets.forEach((partition, offset) -> {
      if (offset != null) assignment.seek(partition, offset);
    });
  }

  @Override
  public void offset(TopicPartition partition, long offset) {
    assignment.seek(partition, offset);
  }

  @Override
  public void timeout(long timeoutMs) {
    if (timeoutMs > 0) session.notice("timeout", out -> out.int64(timeoutMs));
  }

  @Override
  public Set<TopicPartition> assignment() {
    return assignment.partitions();
  }

  @Override
  public void pause(TopicPartition... partitions) {
    assignment.setPaused(List.of(partitions), true);
  }

  @Override
  public void resume(TopicPartition... partitions) {
    assignment.setPaused(List.of(partitions), false);
  }

  @Override
  public void requestCommit() {
    session.notice("requestCommit", out -> {});
  }

  /** As in Connect, null unless there is a dead-letter topic or an error log. */
  @Override
  public ErrantRecordReporter errantRecordReporter() {
    return deadLetterThread == null ? null : this::report;
  }

  public PluginMetrics pluginMetrics() {
    return metrics.pluginMetrics();
  }

  /** Throws if `errors.tolerance` does not allow it. The future ends when Kafka has the dead letter. */
  private Future<Void> report(SinkRecord record, Throwable error) {
    session.call("reject", out -> Failures.write(
        out.string(record.originalTopic()).int32(record.originalKafkaPartition()).int64(record.originalKafkaOffset()),
        error));
    return CompletableFuture.runAsync(() -> session.call("flushDeadLetters", out -> {}), deadLetterThread);
  }
}
