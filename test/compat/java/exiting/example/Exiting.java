package example;

import org.apache.kafka.connect.storage.StringConverter;

public class Exiting extends StringConverter {
  static {
    System.exit(3);
  }
}
