package penstock.host.connectors;

import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.apache.kafka.connect.source.SourceTask;
import org.apache.kafka.connect.source.SourceTaskContext;
import org.apache.kafka.connect.source.TransactionContext;
import org.apache.kafka.connect.storage.OffsetStorageReader;
import penstock.host.chain.Chain;
import penstock.host.plugins.Plugins;
import penstock.host.session.Session;
import penstock.host.wire.WireWriter;

/**
 * A source task. As in Connect, it is started, polled and stopped on one thread, and told of acknowledgements and commits
 * on another, so that those reach it while a poll blocks.
 */
final class SourceRun implements SourceTaskContext {
  /** The worker hears this often from a task that has no records, and can then pause it. */
  private static final long MAX_EMPTY_NANOS = TimeUnit.MILLISECONDS.toNanos(500);
  /** Keeps a task whose poll never waits from taking a whole core. */
  private static final long EMPTY_POLL_REST_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

  private final Session session;
  private final SourceTask task;
  private final Map<String, String> config;
  private final List<Map<String, Object>> steps;
  private final Transactions transactions;
  private final StoredOffsets offsets;
  private final MetricsFeed metrics;
  private final Acknowledgements acknowledgements;
  private final ClassLoader loader = Thread.currentThread().getContextClassLoader();
  private final AtomicBoolean isRunning = new AtomicBoolean();
  private SourceBatches batches;
  private volatile boolean isStopping;

  @SuppressWarnings("unchecked")
  SourceRun(Session session, SourceTask task, Map<String, String> config, Map<String, Object> options) {
    this.session = session;
    this.task = task;
    this.config = config;
    steps = (List<Map<String, Object>>) options.get("steps");
    transactions = (Boolean) options.get("definesTransactions") ? new Transactions() : null;
    offsets = new StoredOffsets(session);
    metrics = new MetricsFeed(session);
    acknowledgements = new Acknowledgements(task);
  }

  void offer() {
    PluginThread own = new PluginThread(session, "task", loader);
    own.serve("start", (in, out) -> start(out));
    own.serve("poll", (in, out) -> poll(out));
    own.serve("stop", (in, out) -> stop());
    PluginThread commits = new PluginThread(session, "commit", loader);
    commits.serve("acknowledge", (in, out) -> acknowledgements.receive(in));
    commits.serve("commit", (in, out) -> task.commit());
    session.serve("stopPolling", Runnable::run, (in, out) -> isStopping = true);
    // Older tasks count on a stop from another thread to end their poll.
    session.serve("stopDuringPoll", (in, out) -> stopFromAnyThread());
  }

  private void start(WireWriter out) throws Exception {
    batches = new SourceBatches(Chain.create(session, steps), transactions, acknowledgements);
    session.onClose(this::stopFromAnyThread);
    isRunning.set(true);
    task.initialize(this);
    task.start(config);
    out.bool(acknowledgements.areWanted).bool(Overrides.find(task, "commit") != null);
  }

  private void poll(WireWriter out) throws InterruptedException {
    long deadline = System.nanoTime() + MAX_EMPTY_NANOS;
    while (batches.isEmpty() && !isStopping && !session.isClosed() && System.nanoTime() - deadline < 0) {
      batches.add(task.poll());
      if (batches.isEmpty()) LockSupport.parkNanos(EMPTY_POLL_REST_NANOS);
    }
    batches.writeNext(out);
  }

  private Void stopFromAnyThread() throws Exception {
    return Plugins.within(loader, () -> {
      stop();
      return null;
    });
  }

  /** A task whose start has thrown is stopped too, since it may hold something by then. */
  private void stop() {
    if (isRunning.getAndSet(false)) task.stop();
  }

  @Override
  public Map<String, String> configs() {
    return config;
  }

  @Override
  public OffsetStorageReader offsetStorageReader() {
    return offsets;
  }

  @Override
  public TransactionContext transactionContext() {
    return transactions;
  }

  public PluginMetrics pluginMetrics() {
    return metrics.pluginMetrics();
  }
}
