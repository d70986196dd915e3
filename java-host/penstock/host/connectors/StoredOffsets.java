package penstock.host.connectors;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.storage.OffsetStorageReader;
import penstock.host.session.Session;

/** Reads a source's offsets from the worker, on any thread. */
final class StoredOffsets implements OffsetStorageReader {
  private final Session session;

  StoredOffsets(Session session) {
    this.session = session;
  }

  @Override
  public <T> Map<String, Object> offset(Map<String, T> partition) {
    return offsets(Collections.singletonList(partition)).get(partition);
  }

  /** As in Connect, a partition with no offset is in the result, with null. */
  @Override
  public <T> Map<Map<String, T>, Map<String, Object>> offsets(Collection<Map<String, T>> partitions) {
    List<Map<String, T>> asked = new ArrayList<>(partitions);
    List<String> texts = asked.stream().map(OffsetJson::formatPartition).toList();
    List<String> answers = session.call("storedOffsets", out -> out.plain(texts)).plain();
    Map<Map<String, T>, Map<String, Object>> offsets = new HashMap<>();
    for (int i = 0; i < asked.size(); i++) offsets.put(asked.get(i), OffsetJson.parse(answers.get(i)));
    return offsets;
  }
}
