import { PlainStruct, type Schema, Settings, setting, type TransformationPlugin } from '../../api/index.js';
import { memoize } from '../shared/memoize.js';
import { structOfFields } from '../shared/projection.js';
import type { RecordPart } from '../shared/record-part.js';

const settings = new Settings({
  field: setting.string({ importance: 'MEDIUM', doc: 'The only field of a new struct or map. A null is wrapped too.' }),
});

export function hoistField(part: RecordPart): TransformationPlugin {
  return {
    settings,
    create(config) {
      const { field: name } = settings.read(config);
      const wrapperFor = memoize((schema: Schema) => structOfFields([{ name, schema }]));
      return (record) => {
        const schema = part.schema(record);
        const value = part.value(record);
        if (schema === null) return part.replace(record, null, new Map([[name, value]]));
        const wrapper = wrapperFor(schema);
        return part.replace(record, wrapper, new PlainStruct(wrapper, [value]));
      };
    },
  };
}
