package penstock.host.chain;

import java.util.concurrent.Executor;
import java.util.function.Function;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.errors.DataException;
import penstock.host.session.Session;
import penstock.host.wire.Records;
import penstock.host.wire.WireReader;
import penstock.host.wire.WireWriter;

/** Runs batches of the worker's records through a session's chain, or through a range of its steps. */
public final class ChainService {
  private ChainService() {}

  public static void offer(Session session) {
    Executor thread = session.newThread("chain");
    session.serve("chain.create", thread, (in, out) -> {
      if (in.bool()) serve(session, thread, Chain.create(session, in.plain()), Records::readSink);
      else serve(session, thread, Chain.create(session, in.plain()), Records::readSource);
    });
  }

  private static <R extends ConnectRecord<R>> void serve(
      Session session, Executor thread, Chain<R> chain, Function<WireReader, R> readRecord) {
    session.serve("chain.apply", thread, (in, out) -> {
      Chain<R> range = chain.range(in.int32(), in.int32());
      out.expect(in.size());
      while (in.hasMore()) applyToNext(range, readRecord, in, out);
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
