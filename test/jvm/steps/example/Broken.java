package example;

import org.apache.kafka.connect.connector.ConnectRecord;

public class Broken<R extends ConnectRecord<R>> extends Append<R> {
  public Broken() {
    throw new IllegalStateException("It cannot be made");
  }
}
