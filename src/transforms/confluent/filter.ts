import { Settings, setting, type TransformationPlugin } from '../../api/index.js';
import { missingField } from '../shared/error-codes.js';
import type { RecordPart } from '../shared/fields.js';
import { replaceNullWithDefault, transformPlugin } from '../shared/settings.js';
import { parseJsonPath, valueAt } from './json-path.js';

const settings = new Settings({
  'filter.condition': setting
    .string({
      importance: 'HIGH',
      doc: 'A plain JSON path such as `$.after.id`. A record matches if it has a value there.',
    })
    .map(parseJsonPath),
  'filter.type': setting.choice(['include', 'exclude'], {
    importance: 'HIGH',
    doc: 'Whether a record that matches is kept.',
  }),
  'missing.or.null.behavior': setting.choice(['fail', 'include', 'exclude'], {
    default: 'fail',
    importance: 'MEDIUM',
    doc: 'What happens to a record that has nothing or null there, such as a tombstone.',
  }),
  'replace.null.with.default': replaceNullWithDefault,
});

export function pathFilter(part: RecordPart): TransformationPlugin {
  return transformPlugin(
    settings,
    ({
      'filter.condition': path,
      'filter.type': ifFound,
      'missing.or.null.behavior': ifMissing,
      'replace.null.with.default': useDefaults,
    }) => {
      return (record) => {
        const action = valueAt(part.value(record), path, useDefaults) === null ? ifMissing : ifFound;
        if (action !== 'fail') return action === 'include' ? record : null;
        throw missingField(
          `The ${part.name} has nothing at ${path.join('.')}. Set missing.or.null.behavior to include or exclude such records`,
        );
      };
    },
  );
}
