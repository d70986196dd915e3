import type { Declarations, PluginKind, SettingTraits } from '../../src/api/index.js';
import { connectorSettings, sinkSettings, sourceSettings } from '../../src/config/settings/connector-settings.js';
import { defaultTopicSettings, topicGroupSettings } from '../../src/config/settings/topic-creation.js';
import { distributedSettings, standaloneSettings, workerSettings } from '../../src/config/settings/worker-settings.js';
import { conditionSettings, stageSettings } from '../../src/config/validation/inspection.js';
import { adminSettings, clientSettings, consumerSettings, producerSettings } from '../../src/kafka/index.js';
import { catalog } from '../../src/worker/catalog.js';
import { REGENERATE } from './markdown.js';

const INTRODUCTION = `# Settings

Generated from the declarations in the source by \`${REGENERATE}\`. To change this page, change them.

Values are trimmed, booleans and choices are read in any letter case, and lists are separated by commas. A **refused**
setting would change the data and is not implemented, so a config that asks for it is rejected.`;

const code = (text: string): string => `\`${text}\``;

function defaultOf({ defaultText, unsupported }: SettingTraits): string {
  if (unsupported) return '**refused**';
  if (defaultText === undefined) return '**required**';
  return defaultText ? code(defaultText) : '';
}

function row(key: string, traits: SettingTraits): string {
  const { type, doc, choices = [], aliases = [] } = traits;
  const named = choices.filter(Boolean).map(code);
  const notes = [
    doc,
    named.some((choice) => !doc.includes(choice)) && `One of ${named.join(', ')}.`,
    aliases.length > 0 && `Also spelled ${aliases.map(code).join(', ')}.`,
  ];
  const cells = [code(key), type.toLowerCase(), defaultOf(traits), notes.filter(Boolean).join(' ')];
  return `| ${cells.map((cell) => cell.replaceAll('|', '\\|').replaceAll('\n', ' ')).join(' | ')} |`;
}

function table(declarations: Declarations, prefix = ''): string {
  const rows = Object.entries(declarations).map(([key, { traits }]) => row(prefix + key, traits));
  if (rows.length === 0) return 'No settings.';
  return ['| Key | Type | Default | Meaning |', '| - | - | - | - |', ...rows].join('\n');
}

function only(declarations: Declarations, keep: (key: string, traits: SettingTraits) => boolean): Declarations {
  return Object.fromEntries(Object.entries(declarations).filter(([key, { traits }]) => keep(key, traits)));
}

const beyondCommon = (declarations: Declarations): Declarations =>
  only(declarations, (key) => !Object.hasOwn(connectorSettings.declarations, key));

function tablesByGroup(declarations: Declarations): string {
  const groupOf = (traits: SettingTraits): string => traits.group ?? 'Other';
  const groups = new Set(Object.values(declarations).map(({ traits }) => groupOf(traits)));
  if (groups.size < 2) return table(declarations);
  const tableOf = (group: string): string => table(only(declarations, (_key, traits) => groupOf(traits) === group));
  return [...groups].map((group) => `#### ${group}\n\n${tableOf(group)}`).join('\n\n');
}

/** A class that has the same name and settings as another, but for `$Key` or `$Value`, shares its section. */
async function plugins(kinds: readonly PluginKind[], render = table): Promise<string[]> {
  const sections = new Map<string, { title: string; classes: Set<string>; body: string }>();
  for (const plugin of catalog.all.filter(({ kind }) => kinds.includes(kind))) {
    const [outerClass = ''] = plugin.className.split('$');
    const body = render((await plugin.load()).settings.declarations);
    const title = outerClass.slice(outerClass.lastIndexOf('.') + 1);
    const section = sections.get(outerClass + body) ?? { title, classes: new Set(), body };
    section.classes.add(plugin.className);
    sections.set(outerClass + body, section);
  }
  return [...sections.values()]
    .sort((a, b) => a.title.localeCompare(b.title, 'en'))
    .flatMap(({ title, classes, body }) => [`### ${title}`, [...classes].map(code).join(', '), body]);
}

export async function settingsPage(): Promise<string[]> {
  return [
    INTRODUCTION,
    '## Worker',
    table(workerSettings.declarations),
    '### Distributed',
    table(distributedSettings.declarations),
    '### Standalone',
    table(standaloneSettings.declarations),

    '## Kafka clients',
    "A worker sets these under `producer.`, `consumer.` and `admin.`, and a connector under `producer.override.`, `consumer.override.` and `admin.override.`. With no prefix, they are for the worker's own connections.",
    '### Every client',
    table(clientSettings.declarations),
    '### Producer',
    table(producerSettings.declarations),
    '### Consumer',
    table(consumerSettings.declarations),
    '### Admin',
    table(adminSettings.declarations),

    '## Every connector',
    table(connectorSettings.declarations),
    '### Every source',
    table(beyondCommon(sourceSettings.declarations)),
    '### Topic creation',
    'Once a source has any such key, it needs both defaults. Any other key of a group becomes a config of its topics.',
    table(defaultTopicSettings.declarations, 'topic.creation.default.'),
    table(topicGroupSettings.declarations, 'topic.creation.<name>.'),
    '### Every sink',
    table(beyondCommon(sinkSettings.declarations)),

    '## Connectors',
    ...(await plugins(['source', 'sink'], tablesByGroup)),

    '## Transforms',
    'The keys go under `transforms.<name>.`. Every transform has these:',
    table({ ...stageSettings.declarations, ...conditionSettings.declarations }),
    ...(await plugins(['transformation'])),

    '## Predicates',
    'The keys go under `predicates.<name>.`, beside `type` and `plugin.version`.',
    ...(await plugins(['predicate'])),

    '## Converters',
    'The keys go under `key.converter.`, `value.converter.` or `header.converter.`.',
    ...(await plugins(['converter', 'header_converter'])),

    '## Config providers',
    "The keys go under `config.providers.<name>.param.` in the worker's properties.",
    ...(await plugins(['config_provider'])),
  ];
}
