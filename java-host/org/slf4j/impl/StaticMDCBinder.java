package org.slf4j.impl;

import org.slf4j.helpers.BasicMDCAdapter;
import org.slf4j.spi.MDCAdapter;

/** SLF4J 1.7 finds its MDC by this class's name, and prints a warning without it. */
public final class StaticMDCBinder {
  private StaticMDCBinder() {}

  public static StaticMDCBinder getSingleton() {
    return new StaticMDCBinder();
  }

  public MDCAdapter getMDCA() {
    return new BasicMDCAdapter();
  }
}
