import { parseArgs } from 'node:util';
import { ConnectError } from '../api/index.js';
import { VERSION } from '../support/versions.js';
import { UsageError } from './terminal/command-line.js';
import { printError } from './terminal/output.js';

const USAGE = `Penstock ${VERSION}, a Kafka Connect-compatible worker

Usage:
  penstock worker [WORKER.properties]
      Runs a distributed worker. With no file, reads the environment variables of
      Confluent's or Debezium's image, such as CONNECT_BOOTSTRAP_SERVERS.
  penstock standalone WORKER.properties [CONNECTOR.json | CONNECTOR.properties]...
      Runs connectors in one process, with their offsets in a file.
  penstock check [--json] [--hand-back] [--jvm URL] [--plugin-path PATH] [URL] [FILE]...
      Says whether Penstock can run the connectors of a cluster, or these worker
      and connector files. It changes nothing. Pointed at Penstock, or with
      --hand-back, it also says what would change on the JVM; --jvm names a JVM
      worker whose plugins to compare. Exits with 0 if nothing is in the way, 1 if
      something is, and 3 if something could not be read.
  penstock verify [--json] [--copy SINK] [--repair] [--topic TOPIC]... [--ignore COLUMN]... [--wait SECONDS] NAME [WORKER.properties] [[--url] URL]
      Compares a source's live tables with its topics, or with the copy that a sink
      keeps. --repair has the source send what differs. With no worker's file or
      variables, the worker at the URL or PENSTOCK_URL does the comparing.
      Exits with 0 if they match, 1 if they differ, and 3 if it cannot tell.
  penstock --version | --help

With a running worker, which --url or PENSTOCK_URL names. Each has its own --help:
  penstock apply [--prune] PATH...      Creates or updates connectors from files and folders
  penstock diff [--prune] PATH...       Shows how they differ from the cluster's configs
  penstock list                         Lists the connectors
  penstock status [--watch] [NAME]...   Shows each connector's problems, progress and lag
  penstock pause | resume | stop | restart NAME
  penstock delete NAME                  Deletes a connector, and offers to drop its slot
  penstock offsets NAME                 Prints or sets its offsets, or moves a sink to a time
  penstock snapshot NAME TABLE...       Has a source send tables again
  penstock dead-letters [--replay] NAME Lists a sink's dead letters by cause, or applies them again
  penstock tail [--follow] NAME         Shows the latest records of its topics
`;

type Command = (args: readonly string[]) => Promise<number>;

/** Each command loads only its own code. */
const COMMANDS: ReadonlyMap<string, () => Promise<Command>> = new Map([
  ['worker', async () => (await import('./commands/worker.js')).runWorker],
  ['standalone', async () => (await import('./commands/worker.js')).runStandalone],
  ['check', async () => (await import('./commands/check.js')).runCheck],
  ['verify', async () => (await import('./commands/verify.js')).runVerify],
]);

async function dispatch(argv: readonly string[]): Promise<number> {
  const [name = '', ...args] = argv;
  const load = COMMANDS.get(name);
  if (!load && !name.startsWith('-')) {
    const { CLIENT_COMMANDS, runClient } = await import('./commands/run-client.js');
    const client = CLIENT_COMMANDS.get(name);
    if (client) return runClient(client, args);
  }
  const options = { help: { type: 'boolean', short: 'h' }, version: { type: 'boolean', short: 'v' } } as const;
  const { help, version } = parseArgs({ args: [...argv], options, strict: false }).values;
  if (help || name === 'help' || version) {
    process.stdout.write(version ? `${VERSION}\n` : USAGE);
    return 0;
  }
  if (!load) throw new UsageError(name === '' ? 'Name a command.' : `There is no command ${name}.`);
  return (await load())(args);
}

/** Returns the exit code: 1 for a failure, and 2 for a wrong command line. */
export async function main(argv: readonly string[]): Promise<number> {
  try {
    return await dispatch(argv);
  } catch (error) {
    if (!(error instanceof ConnectError)) throw error;
    printError(`penstock: ${error.message}`);
    if (error instanceof UsageError) process.stderr.write(`\n${USAGE}`);
    return error instanceof UsageError ? 2 : 1;
  }
}
