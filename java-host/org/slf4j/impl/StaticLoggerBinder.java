package org.slf4j.impl;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.ILoggerFactory;
import org.slf4j.Logger;
import penstock.host.log.WorkerLogger;

/** SLF4J 1.7 finds its backend by this class's name. */
public final class StaticLoggerBinder {
  private static final StaticLoggerBinder INSTANCE = new StaticLoggerBinder();

  private final Map<String, Logger> loggers = new ConcurrentHashMap<>();

  private StaticLoggerBinder() {}

  public static StaticLoggerBinder getSingleton() {
    return INSTANCE;
  }

  public ILoggerFactory getLoggerFactory() {
    return name -> loggers.computeIfAbsent(name, WorkerLogger::new);
  }

  public String getLoggerFactoryClassStr() {
    return StaticLoggerBinder.class.getName();
  }
}
