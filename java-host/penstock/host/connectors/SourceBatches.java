package penstock.host.connectors;

import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.source.SourceRecord;
import penstock.host.chain.Chain;
import penstock.host.connectors.Transactions.Ending;
import penstock.host.wire.WireWriter;

/** Takes a poll's records through the Java steps, and writes them in batches for the worker's `readBatch`. */
final class SourceBatches {
  /** A larger poll is split, so that the worker sends its first part while the next is written. */
  private static final int MAX_BYTES = 512 << 10;
  /** In place of a record's outcome. */
  private static final int END = -1;
  private static final int MAX_CONTENT_LENGTH = 16_384;

  private final Chain<SourceRecord> chain;
  private final Transactions transactions;
  private final Acknowledgements acknowledgements;
  private List<SourceRecord> polled = List.of();
  private int next;
  private Ending endingOfPoll = Ending.NONE;
  private Ending endingOfRecord = Ending.NONE;
  /** The failure of the next record, which has been through the chain already. */
  private Chain.StepFailure failure;

  /** `transactions` is null unless the task defines its own. */
  SourceBatches(Chain<SourceRecord> chain, Transactions transactions, Acknowledgements acknowledgements) {
    this.chain = chain;
    this.transactions = transactions;
    this.acknowledgements = acknowledgements;
  }

  boolean isEmpty() {
    return next == polled.size() && endingOfPoll == Ending.NONE;
  }

  /** The list is copied, since a task may fill the same one again. */
  void add(List<SourceRecord> records) {
    polled = records == null ? List.of() : List.copyOf(records);
    next = 0;
    if (transactions != null) endingOfPoll = transactions.afterPoll();
  }

  /** A record that fails begins a batch, so that those before it are sent, and their offsets stored, if the task then fails. */
  void writeNext(WireWriter out) throws InterruptedException {
    int first = next;
    BitSet crossed = new BitSet();
    Map<Map<String, ?>, Map<String, ?>> offsets = new LinkedHashMap<>();
    Ending ending = Ending.NONE;
    while (next < polled.size() && ending == Ending.NONE && out.size() < MAX_BYTES) {
      SourceRecord record = polled.get(next);
      // Asked first, since a transform may change the record in place, and so its hash.
      if (transactions != null && failure == null) endingOfRecord = transactions.after(record);
      if (failure == null) crossed.set(next - first, write(record, out));
      if (failure != null && next > first) break;
      if (failure != null) writeFailure(record, out);
      offsets.put(record.sourcePartition(), record.sourceOffset());
      ending = endingOfRecord;
      next++;
    }
    acknowledgements.expect(polled.subList(first, next), crossed);
    if (next == polled.size()) {
      polled = List.of();
      next = 0;
      if (ending == Ending.NONE) ending = endingOfPoll;
      // An abort of the poll after a commit at its last record has no records left to abort.
      endingOfPoll = Ending.NONE;
    }
    out.int8(END).int8(ending.ordinal()).bool(!isEmpty());
    offsets.forEach((partition, offset) ->
        out.string(OffsetJson.formatPartition(partition)).string(OffsetJson.formatOffset(offset)));
  }

  private boolean write(SourceRecord record, WireWriter out) throws InterruptedException {
    try {
      return chain.write(record, out) != null;
    } catch (Chain.StepFailure failed) {
      failure = failed;
      return false;
    }
  }

  private void writeFailure(SourceRecord record, WireWriter out) {
    String content = "{ key: " + record.key() + ", value: " + record.value() + " }";
    failure.write(out);
    out.string(record.topic()).string(content.substring(0, Math.min(content.length(), MAX_CONTENT_LENGTH)));
    failure = null;
  }
}
