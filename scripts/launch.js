// Takes a fresh checkout to a running command, so it uses no dependency and nothing that has to be built.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));

const COMMANDS = new Map([
  ['demo', ['../dist/scripts/demo/main.js', 'demo']],
  ['test', ['../dist/scripts/test/main.js', 'test']],
  ['test-compat', ['../dist/scripts/test/main.js', 'testCompat']],
  ['bench', ['../dist/bench/main.js', 'bench']],
  ['bench-polling', ['../dist/bench/polling/main.js', 'bench']],
  ['bench-merge', ['../dist/bench/merge/main.js', 'benchMerge']],
  ['bench-sink', ['../dist/bench/sink/main.js', 'bench']],
  ['bench-scale', ['../dist/bench/scale/main.js', 'bench']],
  ['faults', ['../dist/scripts/faults/main.js', 'faults']],
  ['exact', ['../dist/scripts/exact/main.js', 'exact']],
]);

function fail(message) {
  console.error(message);
  process.exit(1);
}

const readJson = (path) => JSON.parse(readFileSync(join(ROOT, path), 'utf8'));

function checkNode() {
  const oldest = readJson('package.json').engines.node.replace('>=', '');
  if (process.versions.node.localeCompare(oldest, 'en', { numeric: true }) < 0) {
    fail(`Penstock needs Node ${oldest} or later, and this is ${process.versions.node}. Install a newer Node.`);
  }
}

function npm(title, ...args) {
  console.error(`${title} ...`);
  const { status, error } = spawnSync('npm', args, { cwd: ROOT, stdio: ['ignore', 2, 2] });
  if (status !== 0) fail(`"npm ${args.join(' ')}" failed${error ? `: ${error.message}` : '.'}`);
}

/** Compares versions, since a checkout or a copy changes file times and nothing else. */
function differsFromLockfile() {
  return Object.entries(readJson('package-lock.json').packages).some(([path, locked]) => {
    if (path === '') return false;
    const manifest = join(path, 'package.json');
    return existsSync(join(ROOT, manifest)) ? readJson(manifest).version !== locked.version : !locked.optional;
  });
}

function install() {
  // The only script that matters is the build, which follows.
  const flags = ['--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
  // npm writes this file last, so an interrupted install lacks it.
  if (!existsSync(join(ROOT, 'node_modules/.package-lock.json'))) npm('Installing packages', 'ci', ...flags);
  else if (differsFromLockfile()) npm('Updating packages to the lockfile', 'install', '--no-save', ...flags);
}

async function launch(name) {
  if (!COMMANDS.has(name)) fail(`Usage: node scripts/launch.js ${[...COMMANDS.keys()].join('|')} [arguments]`);
  const [file, entry] = COMMANDS.get(name);
  checkNode();
  install();
  npm('Building', 'run', '--silent', 'build');
  process.setSourceMapsEnabled(true);
  const { runCommand } = await import('../dist/scripts/stack/command.js');
  await runCommand((await import(file))[entry], process.argv.slice(3));
}

await launch(process.argv[2]);
