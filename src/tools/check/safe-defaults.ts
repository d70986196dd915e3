// The defaults in which a Penstock worker is less open than the JVM's.
import { dataPathProblems, pathRulesOf } from '../../api/allowed-paths.js';
import type { ChangedDefault, Config } from '../../api/index.js';
import type { WorkerEnvironment } from '../../config/effective/environment.js';
import { hasPlaceholder } from '../../config/plugins/placeholders.js';
import { EVERY_INTERFACE_LISTENER, isLoopbackByDefault, listenersOf } from '../../config/settings/listeners.js';
import { type CheckContext, defaultFinding, type Finding, finding } from './findings.js';

const PATHS_KEY = 'penstock.file.allowed.paths';
const FILE_CONNECTORS = 'org.apache.kafka.connect.file.';

const isDistributed = ({ config }: WorkerEnvironment): boolean =>
  'group.id' in config || !('offset.storage.file.filename' in config);

export function workerSafeDefaults(worker: WorkerEnvironment, { direction }: CheckContext): Finding[] {
  const { settings } = worker;
  if (direction === 'hand-back') {
    const message = 'The JVM listens on every interface, with no login.';
    const change = { key: 'listeners', value: 'http://127.0.0.1:8083', message };
    return isLoopbackByDefault(settings) ? [defaultFinding(change)] : [];
  }
  const isOnLoopback = listenersOf(settings).some(({ host }) => /^(localhost|127\.[\d.]+|::1)$/i.test(host));
  const changes: (ChangedDefault | false)[] = [
    isLoopbackByDefault(settings) && {
      key: 'listeners',
      value: EVERY_INTERFACE_LISTENER,
      message: 'The REST API listens on 127.0.0.1 only, where other workers and machines cannot reach it.',
    },
    isOnLoopback &&
      settings['penstock.rest.allowed.hosts'].length === 0 && {
        key: 'penstock.rest.allowed.hosts',
        value: null,
        message: 'A loopback listener refuses a Host header with another name. List the names that a proxy passes on.',
      },
    settings['access.control.allow.origin'].length === 0 && {
      key: 'access.control.allow.origin',
      value: null,
      message: "Requests from other sites' pages are refused. List the origins of the pages that call the API.",
    },
    isDistributed(worker) &&
      settings[PATHS_KEY] === null && {
        key: PATHS_KEY,
        value: null,
        message: 'The file source and sink, and their previews, open no file. List the folders that they may use.',
      },
  ];
  return changes.filter((change) => change !== false).map(defaultFinding);
}

/** `worker` is undefined if no worker's file was named. */
export function fileFindings(config: Config, worker: WorkerEnvironment | undefined, context: CheckContext): Finding[] {
  const plugin = context.builtIn.findConnector(config['connector.class'] ?? '');
  const { file = '' } = config;
  if (!plugin?.className.startsWith(FILE_CONNECTORS) || file.trim() === '' || context.direction === 'hand-back')
    return [];
  if (worker && !hasPlaceholder(file)) {
    const problems = dataPathProblems('file', file, pathRulesOf(worker.settings[PATHS_KEY], isDistributed(worker)));
    return problems.map(({ key, message }) => finding('problem', message, key));
  }
  const message = `A distributed worker opens this connector's file only if its ${PATHS_KEY} allows it.`;
  return [defaultFinding({ key: null, value: null, message })];
}
