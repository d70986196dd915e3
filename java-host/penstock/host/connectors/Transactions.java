package penstock.host.connectors;

import java.util.HashSet;
import java.util.Objects;
import java.util.Set;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.TransactionContext;

/** Where a source task has asked for its transactions to end. */
final class Transactions implements TransactionContext {
  /** The worker's `Ending` has the same order. */
  enum Ending { NONE, COMMIT, ABORT }

  private final Set<SourceRecord> commitAfter = new HashSet<>();
  private final Set<SourceRecord> abortAfter = new HashSet<>();
  private boolean commitsBatch;
  private boolean abortsBatch;

  @Override
  public synchronized void commitTransaction() {
    commitsBatch = true;
  }

  @Override
  public synchronized void commitTransaction(SourceRecord record) {
    commitAfter.add(Objects.requireNonNull(record, "The record that ends a transaction may not be null"));
  }

  @Override
  public synchronized void abortTransaction() {
    abortsBatch = true;
  }

  @Override
  public synchronized void abortTransaction(SourceRecord record) {
    abortAfter.add(Objects.requireNonNull(record, "The record that ends a transaction may not be null"));
  }

  /** Takes the request for the end of the poll that has just returned. */
  synchronized Ending afterPoll() {
    Ending ending = endingOf(commitsBatch, abortsBatch);
    commitsBatch = abortsBatch = false;
    return ending;
  }

  /** A record's hash covers its whole value, so it is not taken while no record is marked. */
  synchronized Ending after(SourceRecord record) {
    boolean commits = !commitAfter.isEmpty() && commitAfter.remove(record);
    return endingOf(commits, !abortAfter.isEmpty() && abortAfter.remove(record));
  }

  /** This is thrown here and not at the request, where the task could swallow it. */
  private static Ending endingOf(boolean commits, boolean aborts) {
    if (commits && aborts) throw new IllegalStateException("The task asked to both commit and abort a transaction");
    if (aborts) return Ending.ABORT;
    return commits ? Ending.COMMIT : Ending.NONE;
  }
}
