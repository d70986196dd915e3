package org.apache.kafka.common.metrics;

/** Lets the host compile against a Kafka before 4.1, which lacks this interface. No class is made from this file. */
public interface PluginMetrics {}
