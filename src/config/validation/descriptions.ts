import {
  type Config,
  type ConfigProblem,
  type PluginEntry,
  type Setting,
  type SettingTraits,
  splitList,
} from '../../api/index.js';
import { JavaSettings, type KeyDefinition, type KeyValue } from '../../jvm/plugins/settings.js';
import { hasPlaceholder } from '../plugins/placeholders.js';
import { PREFER_JAVA_KEY } from '../plugins/plugin-catalog.js';
import { type ConfigInspection, type ConfigSection, commonSettings } from './inspection.js';

export type { KeyDefinition };

/** Connect's REST shape, with its fields in wire order. */
export interface ConfigValidation {
  readonly name: string;
  readonly error_count: number;
  readonly groups: readonly string[];
  readonly configs: readonly { readonly definition: KeyDefinition; readonly value: KeyValue }[];
}

const HIDDEN = '[hidden]';

function widthOf({ type, choices }: SettingTraits): string {
  if (type === 'LIST' || type === 'CLASS') return 'LONG';
  return (type === 'STRING' && !choices) || type === 'PASSWORD' ? 'MEDIUM' : 'SHORT';
}

function define(name: string, traits: SettingTraits, group: string | null, order: number): KeyDefinition {
  return {
    name,
    type: traits.type,
    required: traits.defaultText === undefined,
    default_value: traits.defaultText ?? null,
    importance: traits.importance ?? (traits.unsupported ? 'LOW' : 'MEDIUM'),
    documentation: traits.unsupported ? `Not implemented, and refused: ${traits.doc}` : traits.doc,
    group,
    order_in_group: group === null ? -1 : order,
    width: group === null ? 'NONE' : widthOf(traits),
    display_name: traits.displayName ?? name,
    dependents: [],
  };
}

/** A Java plugin's key under its prefix. Those of a transform or predicate join its group, which Connect counts from 0. */
function embed(key: KeyDefinition, prefix: string, group: string | undefined, order: number): KeyDefinition {
  const named = { ...key, name: prefix + key.name, dependents: key.dependents.map((name) => prefix + name) };
  if (group === undefined) return named;
  return { ...named, group: key.group === null ? group : `${group}: ${key.group}`, order_in_group: order - 1 };
}

type Described = { readonly definition: KeyDefinition; readonly declared: Setting<unknown>; readonly keys: string[] };

function describeSections(sections: readonly ConfigSection[], config: Config): Map<string, Described> {
  const described = new Map<string, Described>();
  const groupSizes = new Map<string | null, number>();
  for (const { prefix, settings, sparse, group: sectionGroup } of sections) {
    const javaKeys = new Map(settings instanceof JavaSettings ? settings.keys.map((key) => [key.name, key]) : []);
    for (const [key, declared] of Object.entries(settings.declarations)) {
      const name = prefix + key;
      // Connect has no such key, and its routes get nothing extra.
      const isOnlyIfSet = sparse || name === PREFER_JAVA_KEY;
      if (described.has(name) || (isOnlyIfSet && config[name] === undefined)) continue;
      const group = sparse ? null : (sectionGroup ?? declared.traits.group ?? null);
      const order = (groupSizes.get(group) ?? 0) + 1;
      groupSizes.set(group, order);
      const keys = [key, ...(declared.traits.aliases ?? [])].map((spelling) => prefix + spelling);
      const javaKey = javaKeys.get(key);
      const definition = javaKey
        ? embed(javaKey, prefix, sectionGroup, order)
        : define(name, declared.traits, group, order);
      described.set(name, { definition, declared, keys });
    }
  }
  return described;
}

/** The value as Connect echoes it: in its canonical spelling, and with secrets left out. */
function shownValue({ declared, keys }: Described, raw: Config): string | null {
  const { type, defaultText } = declared.traits;
  const text = keys.map((key) => raw[key]?.trim()).find((value) => value !== undefined) ?? defaultText ?? null;
  if (text === null) return null;
  if (type === 'PASSWORD') return HIDDEN;
  if (hasPlaceholder(text)) return text;
  if (type === 'LIST') return splitList(text).join(',');
  return type === 'BOOLEAN' ? text.toLowerCase() : text;
}

/** `raw` is the config as it was sent, so that no resolved placeholder is echoed. */
export function describeValidation(
  inspection: ConfigInspection,
  problems: readonly ConfigProblem[],
  raw: Config,
  redact = (text: string): string => text,
): ConfigValidation {
  const described = describeSections(inspection.sections, raw);
  const entry = (definition: KeyDefinition, value: string | null, choices: readonly string[] = []) => {
    const { name } = definition;
    const errors = problems.filter(({ key }) => key === name).map(({ message }) => message);
    const java = inspection.javaValues.get(name);
    const recommended = inspection.recommended.get(name) ?? java?.recommended_values ?? choices;
    const shown = java && !hasPlaceholder(raw[name] ?? '') ? java.value && redact(java.value) : value;
    return {
      definition,
      value: { name, value: shown, recommended_values: recommended, errors, visible: java?.visible ?? true },
    };
  };
  const configs = [...described].map(([name, key]) => {
    const definition = {
      ...key.definition,
      default_value: inspection.defaults.get(name) ?? key.definition.default_value,
    };
    const effective = hasPlaceholder(raw[name] ?? '') ? undefined : inspection.effective.get(name);
    return entry(definition, effective ?? shownValue(key, raw), key.declared.traits.choices);
  });
  for (const name of new Set(problems.map(({ key }) => key))) {
    if (described.has(name)) continue;
    configs.push(entry(define(name, { type: 'STRING', defaultText: null, doc: '' }, null, 0), null));
  }
  return {
    name: raw['connector.class'] ?? '',
    error_count: problems.length,
    groups: [...new Set(configs.flatMap(({ definition }) => definition.group ?? []))],
    configs,
  };
}

/** A plugin's own keys, and for a connector then the worker's. */
export async function describePlugin(plugin: PluginEntry): Promise<KeyDefinition[]> {
  const sections: ConfigSection[] = [{ prefix: '', settings: (await plugin.load()).settings }];
  if (plugin.kind === 'source' || plugin.kind === 'sink')
    sections.push({ prefix: '', settings: commonSettings(plugin) });
  return [...describeSections(sections, {}).values()].map(({ definition }) =>
    definition.name === 'connector.plugin.version' ? { ...definition, default_value: plugin.version } : definition,
  );
}
