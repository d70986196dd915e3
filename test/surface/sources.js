// The names that can be found without a running worker.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { connectorSettings, sinkSettings, sourceSettings } from '#src/config/settings/connector-settings.js';
import { defaultTopicSettings, topicGroupSettings } from '#src/config/settings/topic-creation.js';
import { distributedSettings, standaloneSettings, workerSettings } from '#src/config/settings/worker-settings.js';
import { conditionSettings, stageSettings } from '#src/config/validation/inspection.js';
import { clientSettings, consumerSettings, producerSettings } from '#src/kafka/index.js';
import { kafkaError } from '#src/kafka/protocol/error-codes.js';
import { ROUTES } from '#src/rest/server/app.js';
import { catalog } from '#src/worker/catalog.js';
import { PAGES } from '../docs/pages.js';
import { runPenstock } from '../support/workers.js';

const read = (path) => readFileSync(join(PROJECT_ROOT, path), 'utf8');
const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, ...groups]) => groups.find(Boolean));
const manifest = JSON.parse(read('package.json'));

export const routes = () => ROUTES.map(({ method, path }) => `${method} ${path.replace(/:\w+/g, '*')}`);

export const scripts = () => Object.keys(manifest.scripts);

/** What the help names, provided that the parser takes it too. */
export async function commands(t) {
  const run = (...args) => runPenstock(t, args).ended;
  const usage = (await run('--help')).stdout;
  const lines = captures(usage, /^ {2}penstock ([a-z].*)$/gm);
  const names = [];
  for (const line of lines) {
    for (const command of /^[a-z-]+(?: \| [a-z-]+)*/.exec(line)[0].split(' | ')) {
      const { stdout } = await run(command, '--help');
      const flags = [...new Set((stdout === usage ? line : stdout).match(/--[a-z][a-z-]*/g))];
      if (flags.length > 0) {
        const { stderr } = await run(command, ...flags.flatMap((flag) => [flag, 'value']), '--no-such-flag');
        assert.match(stderr, /Unknown option '--no-such-flag'/, `penstock ${command} takes ${flags.join(' ')}`);
      }
      names.push(command, ...flags.map((flag) => `${command} ${flag}`));
    }
  }
  return [...names, ...captures(usage, /^ {2}penstock (--.*)$/gm).flatMap((line) => line.split(' | '))];
}

function keysOf(owner, { declarations }) {
  return Object.entries(declarations).flatMap(([key, { traits }]) => {
    const { unsupported, aliases = [], choices = [] } = traits;
    const names = [key, ...aliases, ...choices.map((choice) => `${key}=${choice}`)];
    return unsupported ? [] : names.map((name) => `${owner} ${name}`);
  });
}

export const plugins = () => catalog.all.map(({ kind, className }) => `${kind} ${className}`);

export async function settings() {
  const owners = {
    worker: [workerSettings, distributedSettings, standaloneSettings],
    client: [clientSettings],
    producer: [producerSettings],
    consumer: [consumerSettings],
    connector: [connectorSettings, sourceSettings, sinkSettings],
    'topic.creation': [defaultTopicSettings, topicGroupSettings],
    transforms: [stageSettings, conditionSettings],
  };
  const names = Object.entries(owners).flatMap(([owner, all]) => all.flatMap((each) => keysOf(owner, each)));
  for (const { className, load } of catalog.all) {
    names.push(...keysOf(className.split('$')[0], (await load()).settings));
  }
  return names;
}

/** As a member of the environment, as a text of its own, or as a key of the table of another image's variables. */
const VARIABLE =
  /\b(?:env|variables)\??\.([A-Z][A-Z0-9_]+)|['{,] ?((?:PENSTOCK|KAFKA)_[A-Z_]+)[':]|^ {2}([A-Z_]+): '[a-z]+\.[a-z.]+',$/gm;
const INTERNAL_VARIABLES = ['PENSTOCK_FAILPOINTS'];

export function variables() {
  const files = readdirSync(join(PROJECT_ROOT, 'src'), { recursive: true }).filter((file) =>
    /(?<!error-codes)\.ts$/.test(file),
  );
  const names = files.flatMap((file) => captures(read(join('src', file)), VARIABLE));
  return names.filter((name) => !INTERNAL_VARIABLES.includes(name) && !(name in kafkaError.codes));
}

function declaredIn(path) {
  const text = read(path);
  const lists = captures(text, /^export (?:type )?\{([^}]+)\}/gm).flatMap((list) => captures(list, /(\w+)\s*(?:,|$)/g));
  const reexported = captures(text, /^export (?:type )?\* from '(.+)\.js'/gm);
  return [
    ...captures(text, /^export (?:declare )?(?:abstract )?(?:const|function|class|interface|type|enum) (\w+)/gm),
    ...lists,
    ...reexported.flatMap((file) => declaredIn(join(dirname(path), `${file}.d.ts`))),
  ];
}

/** The exports that the manual shows as code. The others may change. */
export async function exported() {
  const code = PAGES.flatMap(({ blocks, prose }) => [
    ...blocks.filter(({ language }) => /^[jt]s$/.test(language)).map((block) => block.code),
    ...captures(prose, /`(\w+)`/g),
  ]);
  const shown = new Set(code.join(' ').match(/\w+/g));
  const names = [];
  for (const [path, { types }] of Object.entries(manifest.exports)) {
    const module = join(manifest.name, path);
    const values = Object.keys(await import(module)).filter((name) => shown.has(name));
    const typesOnly = declaredIn(types).filter((name) => shown.has(name) && !values.includes(name));
    names.push(...[...values, ...typesOnly.map((name) => `type ${name}`)].map((name) => `${module} ${name}`));
  }
  return names;
}
