package penstock.host.chain;

import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Function;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.errors.DataException;
import penstock.host.session.Session;
import penstock.host.wire.Records;
import penstock.host.wire.WireReader;
import penstock.host.wire.WireWriter;

/** Runs batches of the worker's records through chains. */
public final class ChainService {
  private ChainService() {}

  public static void offer(Session session) {
    Executor thread = session.newThread("chain");
    session.serve("chain.create", thread, (in, out) -> {
      if (in.bool()) create(session, thread, in, Records::readSink);
      else create(session, thread, in, Records::readSource);
    });
  }

  /** The worker names the method by which it will apply the chain. */
  private static <R extends ConnectRecord<R>> void create(
      Session session, Executor thread, WireReader spec, Function<WireReader, R> readRecord) throws Exception {
    String method = spec.string();
    boolean isPredicate = spec.bool();
    Chain<R> chain = isPredicate
        ? new Chain<>(session, List.of(Steps.<R>filter(session, spec.plain())))
        : Chain.create(session, spec.plain());
    session.serve(method, thread, (in, out) -> {
      while (in.hasMore()) applyToNext(chain, readRecord, in, out);
    });
  }

  private static <R extends ConnectRecord<R>> void applyToNext(
      Chain<R> chain, Function<WireReader, R> readRecord, WireReader in, WireWriter out) throws InterruptedException {
    R record;
    try {
      record = readRecord.apply(in);
    } catch (DataException unreadable) {
      new Chain.StepFailure(-1, unreadable).write(out);
      return;
    }
    chain.applyAndWrite(record, out);
  }
}
