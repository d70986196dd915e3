import { type Header, Settings, type StructSchema, setting, type TransformationPlugin } from '../../api/index.js';
import { inferValue } from '../../java/index.js';
import { commonError } from '../../support/error-codes.js';
import { type RecordPart, requireField, requireMap, requireStruct } from '../shared/fields.js';
import { memoize, rememberLast } from '../shared/memoize.js';
import { copyMapWith, Projection, projectedFields, schemaBasics } from '../shared/projection.js';
import {
  DependentSettings,
  nonEmptyList,
  nonEmptyNames,
  replaceNullWithDefault,
  transformPlugin,
} from '../shared/settings.js';

const high = { importance: 'HIGH' } as const;

const dropSettings = new Settings({
  headers: setting.list({ ...high, doc: 'The keys of the headers to remove.' }).map(nonEmptyNames),
});

export const dropHeaders: TransformationPlugin = {
  settings: dropSettings,
  create(config) {
    const dropped = new Set(dropSettings.read(config).headers);
    const without = rememberLast((headers: readonly Header[]) => headers.filter(({ key }) => !dropped.has(key)));
    return (record) => ({ ...record, headers: without(record.headers) });
  },
};

const insertSettings = new Settings({
  header: setting.string({ ...high, doc: 'The key of a header to add after the others.' }),
  'value.literal': setting
    .string({
      ...high,
      doc: 'Its value. Text that looks like a number, boolean, date, list or map becomes one, so `007` is 7.',
    })
    .map(inferValue),
});

export const insertHeader: TransformationPlugin = transformPlugin(
  insertSettings,
  ({ header: key, 'value.literal': literal }) => {
    const header = { key, ...literal };
    const extended = rememberLast((headers: readonly Header[]) => [...headers, header]);
    return (record) => ({ ...record, headers: extended(record.headers) });
  },
);

const fromSettings = new DependentSettings(
  {
    fields: setting.list({ ...high, doc: 'The fields whose values become headers.' }).map(nonEmptyList),
    headers: setting
      .list({ ...high, doc: 'The key of a header for each of those fields, in order.' })
      .map(nonEmptyList),
    operation: setting.choice(['move', 'copy'], { ...high, doc: 'Whether the fields are removed or stay.' }),
    'replace.null.with.default': replaceNullWithDefault,
  },
  'headers',
  ({ fields, headers, operation, 'replace.null.with.default': useDefaults }) => {
    if (fields.length !== headers.length)
      throw commonError.INVALID_SETTING(`It must name one header for each of the ${fields.length} fields`);
    const pairs = fields.map((name, index) => ({ name, key: headers[index] as string }));
    return { pairs, moved: new Set<unknown>(operation === 'move' ? fields : []), useDefaults };
  },
);

export function headerFrom(part: RecordPart): TransformationPlugin {
  const what = `What HeaderFrom reads in the ${part.name}`;
  return transformPlugin(fromSettings, ({ pairs, moved, useDefaults }) => {
    const layoutFor = memoize((schema: StructSchema) => {
      const kept = projectedFields(schema, useDefaults).filter(({ name }) => !moved.has(name));
      return {
        sources: pairs.map(({ name, key }) => ({ key, field: requireField(schema, name, 'HeaderFrom') })),
        rest: moved.size > 0 ? new Projection(kept, schemaBasics(schema)) : null,
      };
    });
    return (record) => {
      const headers = [...record.headers];
      if (part.schema(record) === null) {
        const map = requireMap(part.value(record), what);
        for (const { name, key } of pairs) headers.push({ key, schema: null, value: map.get(name) ?? null });
        const rest = new Map([...copyMapWith(map, [])].filter(([key]) => !moved.has(key)));
        return part.replace({ ...record, headers }, null, rest);
      }
      const struct = requireStruct(part.value(record), what);
      const { sources, rest } = layoutFor(struct.schema);
      for (const { key, field } of sources) {
        headers.push({ key, schema: field.schema, value: field.read(struct, useDefaults) });
      }
      return rest ? part.replace({ ...record, headers }, rest.schema, rest.apply(struct)) : { ...record, headers };
    };
  });
}
