import { PlainStruct, type Schema, Settings, setting, type TransformationPlugin } from '../../api/index.js';
import type { RecordPart } from '../shared/fields.js';
import { memoize } from '../shared/memoize.js';
import { structOfFields } from '../shared/projection.js';
import { transformPlugin } from '../shared/settings.js';

const settings = new Settings({
  field: setting.string({ importance: 'MEDIUM', doc: 'The only field of a new struct or map. A null is wrapped too.' }),
});

export function hoistField(part: RecordPart): TransformationPlugin {
  return transformPlugin(settings, ({ field: name }) => {
    const wrapperFor = memoize((schema: Schema) => structOfFields([{ name, schema }]));
    return (record) => {
      const schema = part.schema(record);
      const value = part.value(record);
      if (schema === null) return part.replace(record, null, new Map([[name, value]]));
      const wrapper = wrapperFor(schema);
      return part.replace(record, wrapper, new PlainStruct(wrapper, [value]));
    };
  });
}
