import { delimiter, join } from 'node:path';
import { Child, type ChildOptions } from './child.js';
import { locate } from './install.js';
import { brokerClassPath, kafkaClassPath } from './jars.js';
import { PROJECT_ROOT } from './paths.js';
import { JAVA } from './tools.js';

/** Trades peak speed for a quick start and little memory. */
const LIGHT_JVM = ['-Xms32m', '-Xmx400m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData'];

const KAFKA_SCRIPT_FLAGS = [
  '-server',
  '-XX:+UseG1GC',
  '-XX:MaxGCPauseMillis=20',
  '-XX:InitiatingHeapOccupancyPercent=35',
  '-XX:+ExplicitGCInvokesConcurrent',
  '-XX:MaxInlineLevel=15',
];

/** The heap and flags of kafka-server-start.sh and connect-distributed.sh. */
export const STOCK_BROKER_JVM = ['-Xms1G', '-Xmx1G', ...KAFKA_SCRIPT_FLAGS];
export const STOCK_CONNECT_JVM = ['-Xms256M', '-Xmx2G', ...KAFKA_SCRIPT_FLAGS];

export interface JavaOptions extends ChildOptions {
  /** Replaces the default flags, which favour a quick start. */
  readonly jvmFlags?: readonly string[];
  /** Added after Kafka's jars. */
  readonly classPath?: readonly string[];
  /** Puts this release's broker in place of Kafka's usual jars. */
  readonly brokerVersion?: string;
}

async function javaCommand(main: string, options: JavaOptions): Promise<[java: string, args: string[]]> {
  const java = join(await locate(JAVA), 'java');
  const kafka = await (options.brokerVersion ? brokerClassPath(options.brokerVersion) : kafkaClassPath());
  const classPath = [kafka, ...(options.classPath ?? [])].join(delimiter);
  const logging = `-Dlog4j2.configurationFile=${join(PROJECT_ROOT, 'scripts/stack/log4j2.properties')}`;
  return [java, [...(options.jvmFlags ?? LIGHT_JVM), '-Dfile.encoding=UTF-8', logging, '-cp', classPath, main]];
}

export async function spawnJava(main: string, args: readonly string[], options: JavaOptions = {}): Promise<Child> {
  const [java, javaArgs] = await javaCommand(main, options);
  return new Child(main, java, [...javaArgs, ...args], options);
}

/** Runs a class or a `.java` file on Kafka's class path, and returns its standard output. */
export async function runJava(main: string, args: readonly string[] = [], options: JavaOptions = {}): Promise<string> {
  const [java, javaArgs] = await javaCommand(main, options);
  return new Child(main, java, [...javaArgs, ...args], options).result();
}
