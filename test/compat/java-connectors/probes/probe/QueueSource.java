package probe;

import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** Like a source for a message queue, it acknowledges in `commit` all that it has polled. */
public class QueueSource extends ProbeSource {
  @Override
  public Class<? extends Task> taskClass() {
    return QueueTask.class;
  }

  public static class QueueTask extends SourceTask {
    private final AtomicInteger polled = new AtomicInteger();
    private final Semaphore commits = new Semaphore(1);
    private Journal journal;

    @Override
    public void start(Map<String, String> config) {
      journal = new Journal(config);
    }

    /** Each poll has two records, and the one with the number `invalid` cannot be sent. */
    @Override
    public List<SourceRecord> poll() throws InterruptedException {
      if (journal.config().containsKey("awaits.commit")) commits.acquire();
      Thread.sleep(2);
      int last = polled.addAndGet(2);
      if (context.transactionContext() != null && last % 10 == 0) context.transactionContext().commitTransaction();
      return IntStream.of(last - 1, last).mapToObj(this::recordOf).toList();
    }

    private SourceRecord recordOf(int number) {
      long timestamp = String.valueOf(number).equals(journal.config().get("invalid")) ? -5 : 1000;
      return new SourceRecord(Map.of("queue", "one"), Map.of("number", number), journal.config().get("topic"), null,
          null, null, Schema.STRING_SCHEMA, String.valueOf(number), timestamp);
    }

    @Override
    public void commit() {
      journal.note("commit " + polled.get());
      commits.release();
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
}
