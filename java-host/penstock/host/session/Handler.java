package penstock.host.session;

import penstock.host.wire.WireReader;
import penstock.host.wire.WireWriter;

/** Answers one of the worker's calls. What it throws becomes the call's error. The worker cancels by interrupting. */
@FunctionalInterface
public interface Handler {
  void handle(WireReader in, WireWriter out) throws Exception;
}
