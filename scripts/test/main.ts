import { Child } from '../stack/child.js';
import { debeziumPluginPath, startKafka, startPostgres } from '../stack/index.js';
import { PROJECT_ROOT } from '../stack/paths.js';
import { step } from '../stack/progress.js';
import { COMPAT_ROOT, TEST_ROOT, testFiles } from './files.js';

const FILE_TIMEOUT_S = '600';

async function sharedServers(): Promise<NodeJS.ProcessEnv> {
  const { PENSTOCK_TEST_KAFKA: kafka, PENSTOCK_TEST_POSTGRES: postgres } = process.env;
  return {
    PENSTOCK_TEST_POSTGRES: postgres || (await step('Starting Postgres', startPostgres)).url,
    PENSTOCK_TEST_KAFKA: kafka || (await step('Starting Kafka', startKafka)).bootstrap,
  };
}

async function runTests(files: readonly string[], flags: readonly string[]): Promise<number> {
  const args = [
    `--import=${new URL('watchdog.js', import.meta.url)}`,
    '--test',
    '--test-concurrency=2',
    ...(flags.some((flag) => flag.startsWith('--test-reporter=')) ? [] : ['--test-reporter=spec']),
    ...flags,
    ...files,
  ];
  const env = {
    ...(await sharedServers()),
    // Workers that the tests start inherit this too.
    NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --enable-source-maps`,
    PENSTOCK_TEST_TIMEOUT_S: process.env.PENSTOCK_TEST_TIMEOUT_S || FILE_TIMEOUT_S,
  };
  const runner = new Child('The tests', process.execPath, args, { cwd: PROJECT_ROOT, env, showOutput: true });
  return (await runner.exited).code ?? 1;
}

/** Flags are for `node --test`, and take their values after `=`. */
function split(args: readonly string[], defaultPath: string): { flags: string[]; paths: string[] } {
  const paths = args.filter((arg) => !arg.startsWith('-'));
  return { flags: args.filter((arg) => arg.startsWith('-')), paths: paths.length > 0 ? paths : [defaultPath] };
}

export function test(args: readonly string[]): Promise<number> {
  const { flags, paths } = split(args, TEST_ROOT);
  return runTests(testFiles(paths, '.test.js'), flags);
}

export async function testCompat(args: readonly string[]): Promise<number> {
  const others = args.filter((arg) => arg !== '--quick');
  const { flags, paths } = split(others, COMPAT_ROOT);
  const files = testFiles(paths, args.includes('--quick') ? '.quick.test.js' : '.test.js');
  // Downloads here, where progress is seen and no test's time runs.
  await debeziumPluginPath();
  return runTests(files, flags);
}
