import { accessSync, constants, existsSync, readdirSync, realpathSync } from 'node:fs';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { jvmError } from '../error-codes.js';

/** The host gives plugins' log lines to the worker, so it takes the place of these backends of SLF4J 1.7. */
const LOGGING_BACKEND = /^(log4j-slf4j-impl|slf4j-(reload4j|log4j12|simple|jdk14|nop)|logback-classic)-/;

export interface JavaInstallation {
  readonly java: string;
  readonly kafkaJars: readonly string[];
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** `JAVA_HOME` decides if it is set, as in Kafka's scripts. */
export function findJava(env: NodeJS.ProcessEnv): string | undefined {
  const folders = env.JAVA_HOME ? [join(env.JAVA_HOME, 'bin')] : (env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, 'java')).find(isExecutable);
}

/** A JRE has none. */
export function compilerOf(java: string): string | undefined {
  return [join(dirname(realpathSync(java)), 'javac')].find(isExecutable);
}

function jarsIn(folder: string): string[] {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names
    .filter((name) => name.endsWith('.jar') && !LOGGING_BACKEND.test(name))
    .sort()
    .map((name) => resolve(folder, name));
}

/** Empty unless the folder holds Connect's API. */
export function kafkaJarsIn(libs: string): string[] {
  const jars = jarsIn(libs);
  const has = (jar: string, name: string): boolean => basename(jar).startsWith(name);
  // Kafka's scripts leave its file connectors off the class path too.
  return jars.some((jar) => has(jar, 'connect-api-')) ? jars.filter((jar) => !has(jar, 'connect-file-')) : [];
}

/** Kafka's scripts add `CLASSPATH`, where teams keep JDBC drivers. Java expands no `*` in a file of options. */
function extraClassPath(env: NodeJS.ProcessEnv): string[] {
  const entries = (env.CLASSPATH ?? '').split(delimiter).filter(Boolean);
  return entries.flatMap((entry) => (basename(entry) === '*' ? jarsIn(dirname(entry)) : [resolve(entry)]));
}

/** Throws with all that is missing, and how to get it. */
export function findInstallation(env: NodeJS.ProcessEnv): JavaInstallation {
  const java = findJava(env);
  const kafkaJars = env.KAFKA_HOME ? kafkaJarsIn(join(env.KAFKA_HOME, 'libs')) : [];
  if (java && kafkaJars.length > 0) return { java, kafkaJars: [...kafkaJars, ...extraClassPath(env)] };
  const missing: string[] = [];
  if (!java) {
    const where = env.JAVA_HOME ? `in JAVA_HOME (${env.JAVA_HOME})` : 'on the PATH, and JAVA_HOME is not set';
    missing.push(`There is no java ${where}. Install a JRE, version 17 or later.`);
  }
  if (kafkaJars.length === 0) {
    const problem = env.KAFKA_HOME ? `${join(env.KAFKA_HOME, 'libs')} has no connect-api jar` : 'KAFKA_HOME is not set';
    missing.push(`${problem}. Unpack Apache Kafka, and set KAFKA_HOME to its folder.`);
  }
  throw jvmError.JAVA_NOT_AVAILABLE(missing.join(' '));
}

/**
 * The options in a text, after those of `KAFKA_OPTS` that plugins rely on. Its agents and collectors are for a whole worker,
 * and an agent's port could serve only one JVM.
 */
export function jvmOptionsOf(text: string, env: NodeJS.ProcessEnv): string[] {
  const words = (options: string): string[] => options.split(/\s+/).filter(Boolean);
  const inherited = words(env.KAFKA_OPTS ?? '').filter((option) =>
    /^(-D(?!com\.sun\.management\.)|--add-(opens|exports)=)/.test(option),
  );
  return [...inherited, ...words(text)];
}
