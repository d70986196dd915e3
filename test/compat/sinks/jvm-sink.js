import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runJava } from '#scripts/stack/index.js';

export const SINK = 'org.apache.kafka.connect.file.FileStreamSinkConnector';

/** Builds the JVM's file sink among the scratch files, and returns a `plugin.path`. */
export async function compileSink(file) {
  const classes = file('plugins/sink');
  const services = join(classes, 'META-INF/services');
  mkdirSync(services, { recursive: true });
  writeFileSync(join(services, 'org.apache.kafka.connect.sink.SinkConnector'), SINK);
  const source = join(import.meta.dirname, 'FileStreamSinkConnector.java');
  await runJava('com.sun.tools.javac.Main', ['-proc:none', '-d', classes, source]);
  return file('plugins');
}
