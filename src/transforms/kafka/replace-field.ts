import { Settings, setting, type TransformationPlugin, type Value } from '../../api/index.js';
import { inJavaHashMapOrder } from '../../java/index.js';
import { commonError } from '../../support/error-codes.js';
import { type RecordPart, transformFields } from '../shared/fields.js';
import { HiddenFields } from '../shared/hidden-fields.js';
import { Projection, projectedFields, schemaBasics } from '../shared/projection.js';
import { names, replaceNullWithDefault } from '../shared/settings.js';

const OLD_SPELLINGS = { blacklist: 'exclude', whitelist: 'include' };
const list = { default: '', importance: 'MEDIUM' } as const;

function parseRename(item: string): [from: string, to: string] {
  const [from = '', to, extra] = item.split(':');
  if (!to || extra !== undefined) throw commonError.INVALID_SETTING(`"${item}" is not of the form old:new`);
  return [from, to];
}

const settings = new Settings({
  exclude: setting
    .list({ ...list, aliases: ['blacklist'], doc: 'Fields to remove, even if `include` names them.' })
    .map(names),
  include: setting
    .list({ ...list, aliases: ['whitelist'], doc: 'The only fields to keep. Empty keeps all.' })
    .map(names),
  renames: setting
    .list({ ...list, doc: 'Pairs of `old:new`. The other two lists use the old names.' })
    .map((items) => new Map<Value, string>(items.map(parseRename))),
  'replace.null.with.default': replaceNullWithDefault,
});

export function replaceField(part: RecordPart): TransformationPlugin {
  return {
    settings,
    create(config, { log }) {
      const { exclude, include, renames, 'replace.null.with.default': useDefaults } = settings.read(config);
      for (const [old, current] of Object.entries(OLD_SPELLINGS)) {
        if (old in config)
          log.warn(`ReplaceField reads ${old} as ${current}, but Kafka 4 ignores it. Rename it to ${current}.`);
      }
      const [excluded, included] = [new Set<Value>(exclude), new Set<Value>(include)];
      const keeps = (name: Value): boolean => !excluded.has(name) && (included.size === 0 || included.has(name));
      // With `include`, the config has named each field that may be sent.
      const hidden = new HiddenFields(included.size === 0 ? exclude : [], "ReplaceField's exclude list");
      return transformFields(part, 'ReplaceField', {
        project(schema) {
          hidden.checkSchema(schema);
          const kept = projectedFields(schema, useDefaults).filter(({ name }) => keeps(name));
          return new Projection(
            kept.map((column) => ({ ...column, name: renames.get(column.name) ?? column.name })),
            schemaBasics(schema),
          );
        },
        map(map) {
          hidden.checkMap(map);
          const result = new Map<Value, Value>();
          for (const [name, value] of map) if (keeps(name)) result.set(renames.get(name) ?? name, value);
          return inJavaHashMapOrder(result, map.size);
        },
      });
    },
  };
}
