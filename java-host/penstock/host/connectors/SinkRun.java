package penstock.host.connectors;

import java.lang.invoke.MethodHandle;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import penstock.host.chain.Chain;
import penstock.host.session.Session;
import penstock.host.wire.Records;
import penstock.host.wire.WireReader;
import penstock.host.wire.WireWriter;

/** A sink task. As in Connect, all its methods are called on one thread. */
final class SinkRun {
  private final Session session;
  private final SinkTask task;
  private final Map<String, String> config;
  private final List<Map<String, Object>> steps;
  private final SinkAssignment assignment;
  private final SinkContext context;
  private final MethodHandle oldOpen;
  private final MethodHandle oldClose;
  private Chain<SinkRecord> chain;
  /** The records of a put that has not succeeded, so that another try neither converts nor reports them again. */
  private List<SinkRecord> unwritten = List.of();
  private boolean isRunning;

  @SuppressWarnings("unchecked")
  SinkRun(Session session, SinkTask task, Map<String, String> config, Map<String, Object> options) {
    this.session = session;
    this.task = task;
    this.config = config;
    steps = (List<Map<String, Object>>) options.get("steps");
    assignment = new SinkAssignment(session);
    context = new SinkContext(session, config, assignment, (Boolean) options.get("reportsErrors"));
    oldOpen = inPlaceOf("open", "onPartitionsAssigned");
    oldClose = inPlaceOf("close", "onPartitionsRevoked");
  }

  void offer() {
    PluginThread thread = new PluginThread(session, "task", Thread.currentThread().getContextClassLoader());
    thread.serve("start", (in, out) -> {
      chain = Chain.create(session, steps);
      thread.onClose(this::stop);
      isRunning = true;
      task.initialize(context);
      task.start(config);
    });
    thread.serve("open", (in, out) -> open(in));
    thread.serve("put", (in, out) -> put(in));
    thread.serve("preCommit", this::preCommit);
    thread.serve("close", (in, out) -> close());
    thread.serve("stop", (in, out) -> stop());
  }

  private MethodHandle inPlaceOf(String current, String old) {
    return Overrides.find(task, current, Collection.class) == null ? Overrides.find(task, old, Collection.class) : null;
  }

  private void open(WireReader in) {
    Set<TopicPartition> partitions = new LinkedHashSet<>();
    Map<String, Object> member = in.plain();
    while (in.hasMore()) partitions.add(new TopicPartition(in.string(), in.int32()));
    assignment.begin(partitions, member);
    if (partitions.isEmpty()) return;
    if (oldOpen == null) task.open(new ArrayList<>(partitions));
    else Overrides.call(oldOpen, new ArrayList<>(partitions));
  }

  private void put(WireReader in) throws InterruptedException {
    boolean isRepeat = in.bool();
    if (!isRepeat) unwritten = convert(in);
    task.put(new ArrayList<>(unwritten));
    unwritten = List.of();
  }

  /** The worker applies `errors.*` to a record that fails, and its call throws unless that is tolerated. */
  private List<SinkRecord> convert(WireReader in) throws InterruptedException {
    List<SinkRecord> records = new ArrayList<>();
    for (int index = 0; in.hasMore(); index++) {
      try {
        SinkRecord record = chain.apply(read(in));
        if (record != null) records.add(record);
      } catch (Chain.StepFailure failure) {
        int failed = index;
        session.call("stepFailed", out -> failure.write(out.int32(failed)));
      }
    }
    return records;
  }

  private static SinkRecord read(WireReader in) throws Chain.StepFailure {
    try {
      return Records.readSink(in);
    } catch (DataException unreadable) {
      throw new Chain.StepFailure(-1, unreadable);
    }
  }

  /** The default of `preCommit` calls `flush`, and gives back all the offsets. */
  private void preCommit(WireReader in, WireWriter out) {
    Map<TopicPartition, OffsetAndMetadata> offered = new HashMap<>();
    while (in.hasMore()) offered.put(new TopicPartition(in.string(), in.int32()), new OffsetAndMetadata(in.int64()));
    task.preCommit(offered).forEach((partition, offset) ->
        out.string(partition.topic()).int32(partition.partition()).int64(offset.offset()).string(offset.metadata()));
  }

  private void close() {
    List<TopicPartition> partitions = new ArrayList<>(assignment.partitions());
    unwritten = List.of();
    try {
      if (partitions.isEmpty()) return;
      if (oldClose == null) task.close(partitions);
      else Overrides.call(oldClose, partitions);
    } finally {
      assignment.end();
    }
  }

  /** A task whose start has thrown is stopped too, since it may hold something by then. */
  private void stop() {
    if (!isRunning) return;
    isRunning = false;
    try {
      close();
    } finally {
      task.stop();
    }
  }
}
