package penstock.host.session;

/** Shows whether one thread has hung in a plugin's code, at the cost of a counter. The worker's pings are the clock. */
public final class Progress {
  /** As many as the worker sends within penstock.java.stall.timeout.ms. */
  private static final int PINGS_PER_TIMEOUT = 4;

  /** Odd while the thread is in the plugin. */
  private volatile int crossings;
  private int crossingsAtLastPing;
  private int pingsWithoutProgress;

  Progress() {}

  public void enter() {
    crossings++;
  }

  public void leave() {
    crossings++;
  }

  /** Call it once for each ping. */
  synchronized boolean hasStalled() {
    int now = crossings;
    pingsWithoutProgress = now % 2 != 0 && now == crossingsAtLastPing ? pingsWithoutProgress + 1 : 0;
    crossingsAtLastPing = now;
    return pingsWithoutProgress >= PINGS_PER_TIMEOUT;
  }
}
