import type { Declarations, PluginKind, SettingTraits } from '../../src/api/index.js';
import { connectorSettings, sinkSettings, sourceSettings } from '../../src/config/settings/connector-settings.js';
import { defaultTopicSettings, topicGroupSettings } from '../../src/config/settings/topic-creation.js';
import { distributedSettings, standaloneSettings, workerSettings } from '../../src/config/settings/worker-settings.js';
import { conditionSettings, stageSettings } from '../../src/config/validation/inspection.js';
import { adminSettings, clientSettings, consumerSettings, producerSettings } from '../../src/kafka/index.js';
import { catalog } from '../../src/worker/catalog.js';
import { generatedFrom } from './markdown.js';

const INTRODUCTION = `# Settings

This page lists every setting of the [worker](#worker), its [Kafka clients](#kafka-clients), [every connector](#every-connector), and the
built-in [connectors](#connectors), [transforms](#transforms), [predicates](#predicates), [converters](#converters) and
[config providers](#config-providers). Keys that begin with \`penstock.\` are Penstock's own.

Values are trimmed, booleans and choices are read in any letter case, and lists are separated by commas. A setting marked **refused** would
change the data and is not implemented, so a config that asks for it is rejected.`;

const NO_EFFECT = 'Has no effect: ';
const SET_BY_WORKER = 'converter.type';

const code = (text: string): string => `\`${text}\``;

function defaultOf({ defaultText }: SettingTraits): string {
  if (defaultText === undefined) return '**required**';
  return defaultText ? code(defaultText) : '';
}

function cellsOf(traits: SettingTraits): string[] {
  const { type, doc, choices = [], aliases = [] } = traits;
  const named = choices.filter(Boolean).map(code);
  const notes = [
    doc,
    named.some((choice) => !doc.includes(choice)) && `One of ${named.join(', ')}.`,
    aliases.length > 0 && `Also spelled ${aliases.map(code).join(', ')}.`,
  ];
  return [type.toLowerCase(), defaultOf(traits), notes.filter(Boolean).join(' ')];
}

const row = (cells: readonly string[]): string =>
  `| ${cells.map((cell) => cell.replaceAll('|', '\\|').replaceAll('\n', ' ')).join(' | ')} |`;

const hasNoEffect = ({ doc, group }: SettingTraits): boolean => group === 'Without effect' || doc.startsWith(NO_EFFECT);

/** Keys that are refused or have no effect need no type or default, and those with the same reason share a line. */
function listOf(title: string, declarations: Declarations, prefix: string): string[] {
  const keysByDoc = new Map<string, string[]>();
  for (const [key, { traits }] of Object.entries(declarations)) {
    const doc = traits.doc.replace(NO_EFFECT, '').replace(/^[a-z]/, (letter) => letter.toUpperCase());
    keysByDoc.set(doc, [...(keysByDoc.get(doc) ?? []), code(prefix + key)]);
  }
  const lines = [...keysByDoc].map(([doc, keys]) => `- ${keys.join(', ')}: ${doc}`);
  return lines.length > 0 ? [title, lines.join('\n')] : [];
}

function tableOf(declarations: Declarations, prefix: string): string {
  const rows = Object.entries(declarations).map(([key, { traits }]) => row([code(prefix + key), ...cellsOf(traits)]));
  return ['| Key | Type | Default | Meaning |', '| - | - | - | - |', ...rows].join('\n');
}

function tablesByGroup(declarations: Declarations, prefix: string): string {
  const groupOf = (traits: SettingTraits): string => traits.group ?? 'Other';
  const groups = new Set(Object.values(declarations).map(({ traits }) => groupOf(traits)));
  if (groups.size < 2) return tableOf(declarations, prefix);
  const inGroup = (group: string): Declarations => only(declarations, (_key, traits) => groupOf(traits) === group);
  return [...groups].map((group) => `#### ${group}\n\n${tableOf(inGroup(group), prefix)}`).join('\n\n');
}

/** The settings that work come first, in tables, and then those that do not. */
function describe(declarations: Declarations, prefix = '', tables = tableOf): string {
  const refused = only(declarations, (_key, traits) => Boolean(traits.unsupported));
  const ignored = only(declarations, (key, traits) => !(key in refused) && hasNoEffect(traits));
  const working = only(declarations, (key) => !(key in refused || key in ignored));
  const blocks = [
    ...(Object.keys(working).length > 0 ? [tables(working, prefix)] : []),
    ...listOf('These are **refused**:', refused, prefix),
    ...listOf('These are accepted, but have **no effect**:', ignored, prefix),
  ];
  return blocks.join('\n\n') || 'It has no settings.';
}

function only(declarations: Declarations, keep: (key: string, traits: SettingTraits) => boolean): Declarations {
  return Object.fromEntries(Object.entries(declarations).filter(([key, { traits }]) => keep(key, traits)));
}

const beyondCommon = (declarations: Declarations): Declarations =>
  only(declarations, (key) => !Object.hasOwn(connectorSettings.declarations, key));

/** Classes with the same simple name and the same settings share a section, as do those for `$Key` and `$Value`. */
async function plugins(kinds: readonly PluginKind[], tables = tableOf): Promise<string[]> {
  const sections = new Map<string, { title: string; classes: Set<string>; body: string }>();
  for (const plugin of catalog.all.filter(({ kind }) => kinds.includes(kind))) {
    const [outerClass = ''] = plugin.className.split('$');
    const { declarations } = (await plugin.load()).settings;
    const forUsers = only(declarations, (key) => key !== SET_BY_WORKER);
    const body = describe(forUsers, '', tables);
    const title = outerClass.slice(outerClass.lastIndexOf('.') + 1);
    const section = sections.get(title + body) ?? { title, classes: new Set(), body };
    section.classes.add(plugin.className);
    sections.set(title + body, section);
  }
  return [...sections.values()]
    .sort((a, b) => a.title.localeCompare(b.title, 'en'))
    .flatMap(({ title, classes, body }) => [`### ${title}`, [...classes].map(code).join(', '), body]);
}

export async function settingsPage(): Promise<string[]> {
  return [
    generatedFrom('the declarations of the settings'),
    INTRODUCTION,
    '## Worker',
    describe(workerSettings.declarations),
    '### Distributed',
    describe(distributedSettings.declarations),
    '### Standalone',
    describe(standaloneSettings.declarations),

    '## Kafka clients',
    "A worker sets these under `producer.`, `consumer.` and `admin.`, and a connector under `producer.override.`, `consumer.override.` and `admin.override.`. With no prefix, they are for the worker's own connections.",
    '### Every client',
    describe(clientSettings.declarations),
    '### Producer',
    describe(producerSettings.declarations),
    '### Consumer',
    describe(consumerSettings.declarations),
    '### Admin',
    describe(adminSettings.declarations),

    '## Every connector',
    describe(connectorSettings.declarations),
    '### Every source',
    describe(beyondCommon(sourceSettings.declarations)),
    '### Topic creation',
    'Once a source has any such key, it needs both defaults. Any other key of a group becomes a config of its topics.',
    describe(defaultTopicSettings.declarations, 'topic.creation.default.'),
    describe(topicGroupSettings.declarations, 'topic.creation.<name>.'),
    '### Every sink',
    describe(beyondCommon(sinkSettings.declarations)),

    '## Connectors',
    ...(await plugins(['source', 'sink'], tablesByGroup)),

    '## Transforms',
    'The keys go under `transforms.<name>.`. Every transform has these:',
    describe({ ...stageSettings.declarations, ...conditionSettings.declarations }),
    ...(await plugins(['transformation'])),

    '## Predicates',
    'The keys go under `predicates.<name>.`, beside `type` and `plugin.version`.',
    ...(await plugins(['predicate'])),

    '## Converters',
    'The keys go under `key.converter.`, `value.converter.` or `header.converter.`. The worker sets `converter.type` itself.',
    ...(await plugins(['converter', 'header_converter'])),

    '## Config providers',
    "The keys go under `config.providers.<name>.param.` in the worker's properties.",
    ...(await plugins(['config_provider'])),
  ];
}
