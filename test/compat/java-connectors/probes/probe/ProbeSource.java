package probe;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.metrics.Gauge;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.errors.RetriableException;
import org.apache.kafka.connect.source.ConnectorTransactionBoundaries;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;
import org.apache.kafka.connect.source.TransactionContext;

/** Sends the lines of the file `script`, and does what they say. The last line of `plan` is its number of tasks, or `raise`. */
public class ProbeSource extends SourceConnector {
  private final ScheduledExecutorService watcher = Executors.newSingleThreadScheduledExecutor();
  private Journal journal;
  private volatile String plan;

  @Override
  public void start(Map<String, String> config) {
    journal = new Journal(config);
    journal.note("connector start");
    plan = wanted();
    watcher.scheduleWithFixedDelay(this::watch, 20, 20, TimeUnit.MILLISECONDS);
  }

  private String wanted() {
    List<String> lines = journal.lines("plan");
    return lines.isEmpty() ? plan == null ? "1" : plan : lines.get(lines.size() - 1);
  }

  private void watch() {
    if (wanted().equals(plan)) return;
    plan = wanted();
    if (plan.equals("raise")) context().raiseError(new ConnectException("The plan is gone."));
    else context().requestTaskReconfiguration();
  }

  @Override
  public List<Map<String, String>> taskConfigs(int maxTasks) {
    return Collections.nCopies(plan.equals("raise") ? 1 : Integer.parseInt(plan), journal.config());
  }

  @Override
  public Class<? extends Task> taskClass() {
    return journal.config().containsKey("old") ? OldTask.class : CurrentTask.class;
  }

  @Override
  public void stop() {
    watcher.shutdown();
    journal.note("connector stop");
  }

  @Override
  public boolean alterOffsets(Map<String, String> config, Map<Map<String, ?>, Map<String, ?>> offsets) {
    Map<String, ?> offset = offsets.values().iterator().next();
    Long line = offset == null ? null : (Long) offset.get("line");
    if (line != null && line == 13) throw new ConnectException("Not 13.");
    new Journal(config).note("alter " + line);
    return true;
  }

  @Override
  public ExactlyOnceSupport exactlyOnceSupport(Map<String, String> config) {
    return "true".equals(config.get("exact")) ? ExactlyOnceSupport.SUPPORTED : null;
  }

  @Override
  public ConnectorTransactionBoundaries canDefineTransactionBoundaries(Map<String, String> config) {
    boolean can = "true".equals(config.get("exact"));
    return can ? ConnectorTransactionBoundaries.SUPPORTED : ConnectorTransactionBoundaries.UNSUPPORTED;
  }

  @Override
  public ConfigDef config() {
    return new ConfigDef();
  }

  @Override
  public String version() {
    return "1";
  }

  public abstract static class ScriptTask extends SourceTask {
    protected Journal journal;
    private final CountDownLatch stopped = new CountDownLatch(1);
    private final AtomicInteger line = new AtomicInteger();
    private Map<String, Object> partition;
    private Thread own;

    @Override
    public void start(Map<String, String> config) {
      journal = new Journal(context.configs());
      own = Thread.currentThread();
      // The order is not a HashMap's, so only the same bytes as Connect's let both kinds of worker find the offset.
      partition = new LinkedHashMap<>();
      for (String name : List.of("z", "script", "a")) partition.put(name, "\uD83D\uDE00");
      if (config.containsKey("float.partition")) partition.put("whole", 1.0);
      if (config.containsKey("no.partition")) partition = null;
      // Connect's `offset` throws for a null partition.
      var offset = context.offsetStorageReader().offsets(Collections.singleton(partition)).get(partition);
      line.set(offset == null ? 0 : ((Long) offset.get("line")).intValue());
      if (config.containsKey("metrics")) {
        PluginMetrics metrics = context.pluginMetrics();
        LinkedHashMap<String, String> tags = new LinkedHashMap<>(Map.of("of", "script"));
        metrics.addMetric(metrics.metricName("lines-read", "", tags), (Gauge<Integer>) (settings, now) -> line.get());
      }
      if (config.containsKey("unstartable")) throw new ConnectException("It cannot start.");
    }

    @Override
    public List<SourceRecord> poll() throws InterruptedException {
      List<SourceRecord> records = new ArrayList<>();
      List<String> script = journal.lines("script");
      while (line.get() < script.size()) {
        String value = script.get(line.get());
        boolean needsOwnPoll = List.of("crash", "hoard", "hang", "busy", "block").contains(value);
        if (needsOwnPoll && !records.isEmpty()) break;
        obey(value);
        records.add(recordOf(value, line.getAndIncrement()));
      }
      if (records.isEmpty()) Thread.sleep(20);
      return records.isEmpty() ? null : records;
    }

    private void obey(String value) throws InterruptedException {
      journal.misbehave(value);
      if (value.equals("busy") && journal.isFirst("was busy")) throw new RetriableException("Busy.");
      if (value.equals("block") && journal.isFirst("blocks")) awaitStop();
    }

    /** As older tasks do, it waits for a stop from another thread, whatever interrupts it. */
    private void awaitStop() throws InterruptedException {
      while (stopped.getCount() > 0) {
        try {
          stopped.await();
        } catch (InterruptedException ignored) {
          journal.note("interrupted");
        }
      }
      throw new InterruptedException();
    }

    private SourceRecord recordOf(String value, int index) {
      String topic = value.equals("dropped") ? "dropped" : journal.config().get("topic");
      long timestamp = value.equals("invalid") ? -5 : 1000 + index;
      String text = value.startsWith("large") ? value + "x".repeat(300_000) : value;
      SourceRecord record = new SourceRecord(partition, Map.of("line", index + 1), topic, null,
          Schema.STRING_SCHEMA, value, Schema.STRING_SCHEMA, text, timestamp);
      TransactionContext transactions = context.transactionContext();
      if (transactions != null && value.equals("commit")) transactions.commitTransaction(record);
      if (transactions != null && value.equals("abort")) transactions.abortTransaction(record);
      if (transactions != null && value.equals("commit-poll")) transactions.commitTransaction();
      return record;
    }

    @Override
    public void commit() {
      journal.note("commit");
    }

    @Override
    public void stop() {
      journal.note(Thread.currentThread() == own ? "stop" : "stop from another thread");
      stopped.countDown();
    }

    @Override
    public String version() {
      return "1";
    }
  }

  public static class CurrentTask extends ScriptTask {
    @Override
    public void commitRecord(SourceRecord record, RecordMetadata at) {
      String where = at == null
          ? null
          : at.partition() + "@" + at.offset() + " " + at.timestamp() + " " + at.serializedValueSize();
      journal.note("ack " + record.key() + " " + where);
    }
  }

  /** Has only the method that Kafka 4 has removed. */
  public static class OldTask extends ScriptTask {
    public void commitRecord(SourceRecord record) {
      journal.note("ack " + record.key());
    }
  }
}
