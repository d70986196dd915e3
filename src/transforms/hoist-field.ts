import { PlainStruct, type Schema, Settings, setting, type TransformationPlugin } from '../api/index.js';
import { memoize } from './memoize.js';
import { structOfFields } from './projection.js';
import type { Side } from './sides.js';

const settings = new Settings({
  field: setting.string({ importance: 'MEDIUM', doc: 'The only field of a new struct or map. A null is wrapped too.' }),
});

export function hoistField(side: Side): TransformationPlugin {
  return {
    settings,
    create(config) {
      const { field: name } = settings.read(config);
      const wrapperFor = memoize((schema: Schema) => structOfFields([{ name, schema }]));
      return (record) => {
        const schema = side.schema(record);
        const value = side.value(record);
        if (schema === null) return side.replace(record, null, new Map([[name, value]]));
        const wrapper = wrapperFor(schema);
        return side.replace(record, wrapper, new PlainStruct(wrapper, [value]));
      };
    },
  };
}
