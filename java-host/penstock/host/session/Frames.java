package penstock.host.session;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.Queue;
import penstock.host.wire.SentSchemas;
import penstock.host.wire.WireWriter;

/**
 * The frames of one socket. A thread of its own writes them, because Java closes a channel when a thread that uses it is
 * interrupted, and plugins' threads often are.
 */
final class Frames {
  static final byte CALL = 0;
  static final byte REPLY = 1;
  static final byte FAILURE = 2;
  static final byte NOTICE = 3;
  static final byte CANCEL = 4;
  static final byte SCHEMA = 5;

  private static final int HEADER_BYTES = 9;
  private static final int MAX_QUEUED_BYTES = 4 << 20;
  /** Java copies all that it is handed into a native buffer, which it keeps. */
  private static final int MAX_TRANSFER_BYTES = 256 << 10;

  record Frame(byte type, int id, ByteBuffer body) {}

  private final SocketChannel socket;
  private final SentSchemas schemas = new SentSchemas();
  private final Queue<Frame> queue = new ArrayDeque<>();
  private long queuedBytes;
  private boolean isClosed;

  Frames(SocketChannel socket) {
    this.socket = socket;
  }

  WireWriter newWriter() {
    return new WireWriter(schemas);
  }

  Frame read() throws IOException {
    ByteBuffer header = readFully(HEADER_BYTES);
    int length = header.getInt();
    return new Frame(header.get(), header.getInt(), readFully(length));
  }

  /** Waits while the worker is behind. Once the socket is closed, the frame is dropped. */
  synchronized void send(byte type, int id, WireWriter body) {
    boolean wasInterrupted = false;
    while (queuedBytes > MAX_QUEUED_BYTES && !isClosed) {
      try {
        wait();
      } catch (InterruptedException interruption) {
        wasInterrupted = true;
      }
    }
    if (wasInterrupted) Thread.currentThread().interrupt();
    if (isClosed) return;
    for (ByteBuffer definition : schemas.takeUnsent()) enqueue(new Frame(SCHEMA, 0, definition));
    enqueue(new Frame(type, id, body.written()));
    notifyAll();
  }

  void writeUntilClosed() {
    try {
      for (Frame frame = next(); frame != null; frame = next()) {
        ByteBuffer body = frame.body;
        ByteBuffer header = ByteBuffer.allocate(HEADER_BYTES).putInt(body.remaining()).put(frame.type).putInt(frame.id);
        header.flip();
        int end = body.limit();
        while (header.hasRemaining() || body.position() < end) {
          socket.write(new ByteBuffer[] {header, body.limit(Math.min(end, body.position() + MAX_TRANSFER_BYTES))});
        }
      }
    } catch (IOException | InterruptedException workerHasGone) {
      close();
    }
  }

  synchronized void close() {
    isClosed = true;
    queue.clear();
    notifyAll();
    try {
      socket.close();
    } catch (IOException alreadyBroken) {
      // Nothing more is sent or read either way.
    }
  }

  private void enqueue(Frame frame) {
    queue.add(frame);
    queuedBytes += frame.body.capacity();
  }

  private synchronized Frame next() throws InterruptedException {
    while (queue.isEmpty() && !isClosed) wait();
    Frame frame = queue.poll();
    if (frame != null) queuedBytes -= frame.body.capacity();
    notifyAll();
    return frame;
  }

  private ByteBuffer readFully(int length) throws IOException {
    ByteBuffer buffer = ByteBuffer.allocate(length);
    while (buffer.position() < length) {
      buffer.limit(Math.min(length, buffer.position() + MAX_TRANSFER_BYTES));
      if (socket.read(buffer) < 0) throw new EOFException();
    }
    return buffer.flip();
  }
}
