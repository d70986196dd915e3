package example;

import java.util.concurrent.Semaphore;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.storage.StringConverter;

/** Like a plugin that connects to an address that never answers, it ignores interruption. */
public class Deaf extends StringConverter {
  @Override
  public ConfigDef config() {
    System.out.println("Deaf is waiting");
    new Semaphore(0).acquireUninterruptibly();
    return null;
  }
}
