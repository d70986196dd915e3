package penstock.host.session;

import java.io.IOException;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.apache.kafka.connect.errors.ConnectException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import penstock.host.log.Logs;
import penstock.host.wire.Failures;
import penstock.host.wire.ReceivedSchemas;
import penstock.host.wire.WireReader;
import penstock.host.wire.WireWriter;

/**
 * One connection from the worker, for one task, pipeline or request. Calls go both ways and may overlap. Whatever was
 * made for a session ends with it, also when the worker's thread dies without a word.
 */
public final class Session {
  private static final Logger log = LoggerFactory.getLogger(Session.class);

  private record Method(Executor executor, Handler handler) {}

  private final Frames frames;
  private final ReceivedSchemas schemas = new ReceivedSchemas();
  private final Map<String, Method> methods = new ConcurrentHashMap<>();
  private final Map<Integer, IncomingCall> incoming = new ConcurrentHashMap<>();
  private final Map<Integer, CompletableFuture<WireReader>> outgoing = new ConcurrentHashMap<>();
  private final AtomicInteger lastCallId = new AtomicInteger();
  private final Deque<AutoCloseable> resources = new ConcurrentLinkedDeque<>();
  private final ExecutorService pool = Executors.newCachedThreadPool(work -> thread("call", work));
  private final List<ExecutorService> executors = new CopyOnWriteArrayList<>(List.of(pool));
  private final List<Progress> watched = new CopyOnWriteArrayList<>();
  private volatile String connector = "";
  private volatile String label = "";
  private volatile boolean mayLinger;
  private volatile boolean isClosed;

  public Session(SocketChannel socket) {
    frames = new Frames(socket);
    serve("session.name", Runnable::run, (in, out) -> {
      connector = in.string();
      label = in.string();
      mayLinger = in.bool();
    });
  }

  /** The name of the connector that the session works for. It is empty for the worker's own. */
  public String connector() {
    return connector;
  }

  /** Whether the session only asks a question, so that its plugin may be left to finish by itself. */
  public boolean mayLinger() {
    return mayLinger;
  }

  public boolean isClosed() {
    return isClosed;
  }

  /** Each call of the method gets a thread, so calls may overlap. */
  public void serve(String method, Handler handler) {
    serve(method, pool, handler);
  }

  /** With an executor from {@link #newThread}, calls and notices are handled one at a time, in the order of sending. */
  public void serve(String method, Executor executor, Handler handler) {
    methods.put(method, new Method(executor, handler));
  }

  /** A thread that ends with the session, for a plugin that expects all its calls on one. */
  public ExecutorService newThread(String name) {
    ExecutorService executor = Executors.newSingleThreadExecutor(work -> thread(name, work));
    executors.add(executor);
    return executor;
  }

  /** For calls into a plugin that should each be short. If one lasts too long, the worker ends the host. */
  public Progress watchProgress() {
    Progress progress = new Progress();
    watched.add(progress);
    return progress;
  }

  /** Call it once for each of the worker's pings. */
  public boolean hasStalled() {
    return watched.stream().anyMatch(Progress::hasStalled);
  }

  /** Resources are closed last first, after the running calls have been interrupted, but maybe before they end. */
  public void onClose(AutoCloseable resource) {
    resources.push(resource);
    if (isClosed) closeResources();
  }

  /** Calls the worker from any thread, and waits. Throws a ConnectException if the call fails or is interrupted. */
  public WireReader call(String method, Consumer<WireWriter> arguments) {
    int id = lastCallId.incrementAndGet();
    CompletableFuture<WireReader> reply = new CompletableFuture<>();
    outgoing.put(id, reply);
    try {
      if (isClosed) throw closed();
      send(Frames.CALL, id, method, arguments);
      return reply.get();
    } catch (ExecutionException failed) {
      throw (ConnectException) failed.getCause().fillInStackTrace();
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
      throw new ConnectException("Interrupted while waiting for the worker", interruption);
    } finally {
      outgoing.remove(id);
    }
  }

  /** Like {@link #call}, but with no reply. The worker gets notices and replies in the order of sending. */
  public void notice(String method, Consumer<WireWriter> arguments) {
    send(Frames.NOTICE, 0, method, arguments);
  }

  /** Serves the worker until it closes the socket. */
  public void run() {
    thread("writer", frames::writeUntilClosed).start();
    try {
      for (;;) receive(frames.read());
    } catch (IOException workerHasClosed) {
      log.debug("The session of {} has ended", label);
    } finally {
      isClosed = true;
      frames.close();
      outgoing.values().forEach(reply -> reply.completeExceptionally(closed()));
      incoming.values().forEach(IncomingCall::cancel);
    }
  }

  /** Closes what was made for the session. False if a plugin's code is still running when the time is up. */
  public boolean release(Duration timeout) throws InterruptedException {
    long deadline = System.nanoTime() + timeout.toNanos();
    Thread closer = thread("close", this::closeResources);
    closer.start();
    closer.join(Math.max(1, timeout.toMillis()));
    executors.forEach(ExecutorService::shutdownNow);
    for (ExecutorService executor : executors) {
      if (!executor.awaitTermination(deadline - System.nanoTime(), TimeUnit.NANOSECONDS)) return false;
    }
    return !closer.isAlive();
  }

  private void send(byte type, int id, String method, Consumer<WireWriter> arguments) {
    try (WireWriter out = frames.newWriter()) {
      arguments.accept(out.string(method));
      frames.send(type, id, out);
    }
  }

  private void receive(Frames.Frame frame) {
    WireReader in = schemas.readerOf(frame.body());
    switch (frame.type()) {
      case Frames.SCHEMA -> schemas.define(frame.body());
      case Frames.CALL, Frames.NOTICE -> dispatch(frame, in);
      case Frames.CANCEL -> {
        IncomingCall call = incoming.get(frame.id());
        if (call != null) call.cancel();
      }
      default -> {
        CompletableFuture<WireReader> reply = outgoing.get(frame.id());
        if (reply == null) return;
        if (frame.type() == Frames.REPLY) reply.complete(in);
        else reply.completeExceptionally(Failures.read(in));
      }
    }
  }

  private void dispatch(Frames.Frame frame, WireReader in) {
    String name = in.string();
    Method method = methods.getOrDefault(name, new Method(pool, (arguments, out) -> {
      throw new IllegalStateException("The Java host has no method " + name);
    }));
    if (frame.type() == Frames.NOTICE) {
      method.executor.execute(() -> handleNotice(name, method.handler, in));
      return;
    }
    IncomingCall call = new IncomingCall();
    incoming.put(frame.id(), call);
    method.executor.execute(() -> answer(frame.id(), call, method.handler, in));
  }

  private void handleNotice(String name, Handler handler, WireReader in) {
    try (WireWriter unread = frames.newWriter()) {
      handler.handle(in, unread);
    } catch (Throwable failure) {
      log.error("{} failed", name, failure);
    }
  }

  private void answer(int id, IncomingCall call, Handler handler, WireReader in) {
    try (WireWriter out = frames.newWriter()) {
      byte type = Frames.REPLY;
      try {
        call.begin();
        handler.handle(in, out);
      } catch (Throwable failure) {
        type = Frames.FAILURE;
        out.truncate(0);
        Failures.write(out, failure);
      }
      call.end();
      incoming.remove(id);
      frames.send(type, id, out);
    }
  }

  private void closeResources() {
    for (AutoCloseable resource = resources.poll(); resource != null; resource = resources.poll()) {
      try {
        resource.close();
      } catch (Throwable failure) {
        log.warn("A plugin did not close cleanly", failure);
      }
    }
  }

  private Thread thread(String name, Runnable work) {
    Runnable labelled = () -> {
      Logs.setLabel(label);
      work.run();
    };
    return new Thread(labelled, name + "-" + label);
  }

  private static ConnectException closed() {
    return new ConnectException("The worker has ended this task");
  }

  /** Lets a call be interrupted while it runs, and never the call that has its thread next. */
  private static final class IncomingCall {
    private Thread thread;
    private boolean isCancelled;

    synchronized void begin() throws InterruptedException {
      if (isCancelled) throw new InterruptedException("The worker cancelled the call");
      thread = Thread.currentThread();
    }

    synchronized void end() {
      thread = null;
      Thread.interrupted();
    }

    synchronized void cancel() {
      isCancelled = true;
      if (thread != null) thread.interrupt();
    }
  }
}
