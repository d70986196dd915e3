package penstock.host;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import penstock.host.log.Logs;
import penstock.host.session.Session;

/**
 * Serves a worker on the Unix socket that the first argument names. The worker's first session controls the host, and
 * each later one runs plugins. The second argument is how many milliseconds a session's plugins get to stop.
 */
public final class Main {
  private final Session control;
  private final Duration stopTimeout;
  private final Set<Session> sessions = ConcurrentHashMap.newKeySet();

  private Main(Session control, Duration stopTimeout) {
    this.control = control;
    this.stopTimeout = stopTimeout;
  }

  public static void main(String[] arguments) throws IOException {
    Path socket = Path.of(arguments[0]);
    InputStream lifeline = System.in;
    System.setIn(InputStream.nullInputStream());
    new Thread(() -> endWithWorker(lifeline, socket), "lifeline").start();
    try (ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
      server.bind(UnixDomainSocketAddress.of(socket), 1024);
      System.out.println("penstock-host-ready");
      Main host = new Main(new Session(server.accept()), Duration.ofMillis(Long.parseLong(arguments[1])));
      host.serveControl();
      for (;;) {
        Session session = new Session(server.accept());
        new Thread(() -> host.serve(session), "session").start();
      }
    }
  }

  /** The worker holds the other end of standard input, which the system closes however the worker ends. */
  private static void endWithWorker(InputStream lifeline, Path socket) {
    try {
      lifeline.transferTo(OutputStream.nullOutputStream());
      Files.deleteIfExists(socket);
      Files.deleteIfExists(socket.getParent());
    } catch (IOException leftBehind) {
      // An empty folder among the temporary files does no harm.
    } finally {
      // No shutdown hook may keep a task writing after another worker has taken it over.
      Runtime.getRuntime().halt(0);
    }
  }

  private void serveControl() {
    control.serve("host.ping", (in, out) -> {
      for (Session session : sessions) {
        if (session.hasStalled()) reportStuck(session, "spent longer than penstock.java.stall.timeout.ms on a record");
      }
      out.int32(sessions.size());
    });
    control.serve("host.levels", Runnable::run, (in, out) -> Logs.setLevels(in.plain()));
    Logs.setOutput((level, logger, message) ->
        control.notice("host.log", out -> out.string(level.name()).string(logger).string(message)));
    new Thread(control::run, "control").start();
  }

  private void serve(Session session) {
    sessions.add(session);
    try {
      Services.offer(session);
      session.run();
    } finally {
      release(session);
      sessions.remove(session);
    }
  }

  private void release(Session session) {
    try {
      if (!session.release(stopTimeout) && !session.mayLinger()) reportStuck(session, "would not stop");
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
    }
  }

  /** Java cannot end a thread, so the worker ends the whole host. */
  private void reportStuck(Session session, String how) {
    control.notice("host.stuck", out -> out.string(session.connector()).string(how));
  }
}
