import { ConnectError, messageOf } from '../../api/index.js';
import { readSecurityFile } from './files.js';
import { type LoginModule, parseJaasFile } from './jaas.js';

/** Where Kafka's scripts and images take the JVM's flags from. A later one wins. */
const FLAG_VARIABLES = ['JAVA_TOOL_OPTIONS', 'KAFKA_OPTS', 'EXTRA_ARGS'];

export const JAAS_FILE_PROPERTY = 'java.security.auth.login.config';

/** What a JVM started in this environment would have for `-Dname=value`. */
export function systemProperty(name: string): string | undefined {
  const flags = FLAG_VARIABLES.flatMap((variable) => process.env[variable]?.split(/\s+/) ?? []);
  return flags.findLast((flag) => flag.startsWith(`-D${name}=`))?.slice(name.length + 3);
}

/** Null if no JAAS file is named, or it has no such section. */
export function moduleOfJaasFile(section: string): LoginModule | null {
  // A second "=" tells the JVM to read this file alone.
  const path = systemProperty(JAAS_FILE_PROPERTY)?.replace(/^=?(file:(\/\/)?)?/, '');
  if (!path) return null;
  const text = readSecurityFile(path, `-D${JAAS_FILE_PROPERTY}`).toString();
  try {
    const [module = null, ...others] = parseJaasFile(text).get(section) ?? [];
    if (others.length > 0) throw new ConnectError(`Keep one login module in ${section}`);
    return module;
  } catch (error) {
    throw new ConnectError(`Cannot use the JAAS file ${path}: ${messageOf(error)}.`);
  }
}
