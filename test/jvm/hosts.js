import { javaEnvironment } from '#scripts/stack/index.js';
import { JavaHosts } from '#src/jvm/host/hosts.js';
import { JavaSession } from '#src/jvm/host/session.js';

const SETTINGS = { heapMb: 128, jvmOptions: ['-XX:TieredStopAtLevel=1'], stallTimeoutMs: 60_000, stopTimeoutMs: 5000 };

/** Java hosts in the test's own process. `lines` collects what they log. The caller stops `hosts`. */
export async function startHosts(settings = {}, levels = { root: 'INFO' }) {
  const lines = [];
  const logging = { write: (level, logger, message) => lines.push({ level, logger, message }), levels: () => levels };
  const hosts = new JavaHosts({ ...SETTINGS, ...settings }, logging, await javaEnvironment());
  const open = (connector = 'test') => JavaSession.open(hosts, { connector, label: connector });
  return { hosts, lines, open };
}
