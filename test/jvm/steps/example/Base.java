package example;

import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** Stands between the plugins and Connect's interface, so that a scan must follow superclasses. */
public abstract class Base<R extends ConnectRecord<R>> implements Transformation<R> {
  @Override
  public void close() {}
}
