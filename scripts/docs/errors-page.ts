import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { API_CODES } from '../../src/api/error-codes.js';
import type { ErrorPolicy } from '../../src/api/index.js';
import { type CatalogEntry, commonError, type ErrorOutcome } from '../../src/support/error-codes.js';
import { PROJECT_ROOT } from '../stack/paths.js';
import { generatedFrom } from './markdown.js';

const INTRODUCTION = `# Troubleshooting

## Where to look first

1. Run \`penstock status\`, or open \`/console\` on any worker. Each problem has a code, a message and a remedy.
2. Read the message. It names the table, topic or setting, and its remedy is often more exact than this page's.
3. Search this page for the code. A failed task's trace also ends with it, after \`Code:\`.
4. If a task is \`RUNNING\` but nothing moves, \`penstock status\` says what it is waiting for.
5. If the worker does not start, read the last lines of its output.

While a Postgres connector is down, its replication slot keeps the changes, so watch the database's disk.

## Automatic restarts

The worker restarts a failed task or connector after 30 seconds. The wait doubles with each failure in a row, up to 10 minutes. Each wait is
up to a fifth shorter at random, so that tasks which failed together do not restart together. The \`penstock.restart.*\`
[settings](reference/settings.md#worker) change this or turn it off.

- Between attempts the state is \`FAILED\`, and the trace gives the time of the next attempt.
- Once you have removed the cause, \`penstock restart NAME\` restarts at once.
- The wait goes back to 30 seconds after that command, after a new config, and after 10 minutes without a failure.
- A paused connector is not restarted until you resume it.
- [\`SLOT_IN_USE\`](#slot_in_use) and [\`KAFKA_PRODUCER_FENCED\`](#kafka_producer_fenced) are never restarted automatically, because the task
  could take the slot or the transactional id from another client.

Each code below has its meaning, then **what happens**, and then what to do. A _bad record_ is skipped only with \`errors.tolerance=all\`.
Otherwise the task fails on it again after each restart. A sink that lists only one topic fails instead of holding it. If an error's cause is
in the worker's own config, the worker does not start.`;

const HELD_TOPICS = 'reference/jdbc-sink.md#held-topics';

const OUTCOMES: Readonly<Record<ErrorPolicy | ErrorOutcome, string>> = {
  retry: 'The worker keeps trying.',
  manual: 'The task fails and restarts.',
  'bad-record': 'Bad record: skipped, or the task fails.',
  held: `The sink [holds the topic](${HELD_TOPICS}) and keeps trying.`,
  'held-record': `Bad record: skipped, or the sink [holds the topic](${HELD_TOPICS}).`,
  config: 'The config is refused, or its task fails.',
  contested: 'The task stays failed until you restart it.',
  problem: 'Nothing is retried.',
  request: 'The request fails.',
  startup: 'The worker exits.',
  stopping: 'Nothing is lost.',
};

/** The sections of the page, each with the folders whose catalogs it lists. */
const AREAS: Readonly<Record<string, readonly string[]>> = {
  'Health problems': ['src/cluster/health'],
  'The Postgres source': ['connectors/postgres/errors', 'connectors/postgres-client'],
  'The JDBC source and sink': ['connectors/jdbc/common'],
  'The file connectors': ['connectors/file'],
  Kafka: ['src/kafka/protocol'],
  'Converters and transforms': ['src/converters/common', 'src/transforms/shared', 'src/java'],
  'Java plugins': ['src/jvm'],
  'Tasks, configs and offsets': ['src/runtime', 'src/api', 'src/support', 'src/config', 'src/providers'],
  'Workers and the REST API': ['src/worker', 'src/cluster', 'src/storage', 'src/rest'],
  Commands: ['src/cli/terminal', 'src/tools'],
};

const CATALOG_FILE = '/error-codes.ts';

async function entriesIn(folder: string): Promise<CatalogEntry[]> {
  if (folder === 'src/api') {
    // `commonError` repeats one of the contract's codes.
    return Object.entries(API_CODES)
      .filter(([code]) => !(code in commonError.codes))
      .map(([code, entry]) => ({ code, ...entry }));
  }
  const built = pathToFileURL(join(PROJECT_ROOT, 'dist', folder, 'error-codes.js'));
  const exported: Record<string, { codes?: Record<string, CatalogEntry> }> = await import(built.href);
  return Object.values(exported).flatMap((catalog) => Object.values(catalog.codes ?? {}));
}

function catalogFolders(): string[] {
  return ['src', 'connectors']
    .flatMap((top) =>
      readdirSync(join(PROJECT_ROOT, top), { recursive: true, encoding: 'utf8' }).map((file) => `${top}/${file}`),
    )
    .filter((file) => file.endsWith(CATALOG_FILE))
    .map((file) => file.slice(0, -CATALOG_FILE.length));
}

/** The codes of the catalogs in these folders, or of all, in alphabetical order. */
export async function errorCodes(folders: readonly string[] = catalogFolders()): Promise<CatalogEntry[]> {
  const entries = await Promise.all(folders.map(entriesIn));
  return entries.flat().sort((one, other) => (one.code < other.code ? -1 : 1));
}

/** The catalogs' texts are plain, since they also go to terminals. This finds their commands, settings and identifiers. */
const CODE_WORDS =
  /(?<![\w/])(?:penstock [a-z-]+(?: --[a-z-]+)?|--[a-z-]+|GET \/[\w?=-]+|[A-Za-z]\w*(?:[._][\w*]+)+(?:=\w+)?)/g;

const withCodeSpans = (text: string): string => text.replace(CODE_WORDS, '`$&`');

function entryBlocks({ code, policy, meaning, remedy, outcome }: CatalogEntry): string[] {
  return [`### ${code}`, `${withCodeSpans(meaning)} **${OUTCOMES[outcome ?? policy]}**`, withCodeSpans(remedy)];
}

export async function troubleshootingPage(): Promise<string[]> {
  const listed = Object.values(AREAS).flat();
  const unlisted = catalogFolders().find((folder) => !listed.includes(folder));
  if (unlisted) throw new Error(`Add ${unlisted} to AREAS in scripts/docs/errors-page.ts.`);

  const blocks = [generatedFrom('the error-codes.ts files'), INTRODUCTION];
  for (const [title, folders] of Object.entries(AREAS)) {
    blocks.push(`## ${title}`, ...(await errorCodes(folders)).flatMap(entryBlocks));
  }
  return blocks;
}
