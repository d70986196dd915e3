package penstock.host.chain;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.errors.DataException;
import penstock.host.session.Progress;
import penstock.host.session.Session;
import penstock.host.wire.Failures;
import penstock.host.wire.Records;
import penstock.host.wire.WireWriter;

/** Neighbouring Java steps of a pipeline, which a record goes through without crossing to the worker. */
public final class Chain<R extends ConnectRecord<R>> {
  /** What became of a record, for the worker's `readOutcome`. */
  private static final int KEPT = 0;
  private static final int DROPPED = 1;
  private static final int FAILED = 2;

  /** A record's own failure, to which the worker applies errors.tolerance. */
  public static final class StepFailure extends Exception {
    private static final long serialVersionUID = 1;

    private final int step;

    /** The step is -1 if the record could not cross. */
    public StepFailure(int step, Throwable cause) {
      super(null, cause, false, false);
      this.step = step;
    }

    /** Writes the record's outcome. */
    public void write(WireWriter out) {
      Failures.write(out.int8(FAILED).int32(step), getCause());
    }
  }

  private final Session session;
  private final List<Step<R>> steps;
  private final Progress progress;

  private Chain(Session session, List<Step<R>> steps, Progress progress) {
    this.session = session;
    this.steps = steps;
    this.progress = progress;
  }

  /** Takes a list of the worker's `JavaStep`s, which may be empty. */
  public static <R extends ConnectRecord<R>> Chain<R> create(Session session, List<Map<String, Object>> specs)
      throws Exception {
    List<Step<R>> steps = new ArrayList<>();
    for (Map<String, Object> spec : specs) steps.add(Steps.create(session, spec));
    return new Chain<>(session, steps, session.watchProgress());
  }

  /** Some of the steps, with the same plugins. Its failures count steps from `from`. */
  Chain<R> range(int from, int to) {
    return new Chain<>(session, steps.subList(from, to), progress);
  }

  /** Null if a step drops the record. */
  public R apply(R original) throws StepFailure, InterruptedException {
    R record = original;
    for (int index = 0; index < steps.size() && record != null; index++) record = applyStep(index, record);
    return record;
  }

  /** Applies the chain and writes the outcome. Returns the record as written, or null if it was dropped or failed. */
  public R applyAndWrite(R original, WireWriter out) throws InterruptedException {
    try {
      return write(original, out);
    } catch (StepFailure failure) {
      failure.write(out);
      return null;
    }
  }

  /** Like {@link #applyAndWrite}, but writes nothing for a record that fails. */
  public R write(R original, WireWriter out) throws StepFailure, InterruptedException {
    R record = apply(original);
    int start = out.size();
    try {
      if (record == null) out.int8(DROPPED);
      else Records.write(out.int8(KEPT), record);
      return record;
    } catch (DataException unwritable) {
      out.truncate(start);
      throw new StepFailure(steps.size() - 1, unwritable);
    }
  }

  private R watched(Step<R> step, R record) {
    progress.enter();
    try {
      return step.apply(record);
    } finally {
      progress.leave();
    }
  }

  /** An outage is no fault of the record, so it is waited out and never tolerated. The worker sets the delays. */
  private R applyStep(int index, R record) throws StepFailure, InterruptedException {
    for (int attempt = 0; ; attempt++) {
      try {
        return watched(steps.get(index), record);
      } catch (Exception failure) {
        if (Thread.interrupted() || session.isClosed()) throw new InterruptedException();
        if (!Failures.isRetriable(failure)) throw new StepFailure(index, failure);
        int failedAttempts = attempt;
        session.call("chain.awaitRetry", out -> Failures.write(out.int32(failedAttempts), failure));
      }
    }
  }
}
