import { type ConnectRecord, setting, type TransformationPlugin, type Value } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';
import { cannotRoute } from '../shared/error-codes.js';
import type { RecordPart } from '../shared/fields.js';
import { DependentSettings, replaceNullWithDefault, transformPlugin } from '../shared/settings.js';
import { parseJsonPath, valueAt } from './json-path.js';

const declarations = {
  field: setting.string({
    default: '',
    importance: 'MEDIUM',
    doc: 'The field or header whose text is the new topic. Empty takes the whole key or value.',
  }),
  'field.format': setting.choice(['PLAIN', 'JSON_PATH'], {
    default: 'PLAIN',
    importance: 'MEDIUM',
    doc: 'Whether `field` is one name, or a plain JSON path such as `$.after.topic`.',
  }),
  'skip.missing.or.null': setting.boolean({
    default: false,
    importance: 'LOW',
    doc: 'Leaves a record in its topic if that text is missing or null, instead of failing.',
  }),
  'replace.null.with.default': replaceNullWithDefault,
};

type Reader = (record: ConnectRecord, useDefaults: boolean) => Value;

function extractor(place: string, readerFor: (field: string, isPath: boolean) => Reader): TransformationPlugin {
  const settings = new DependentSettings(declarations, 'field', (values) => ({
    read: readerFor(values.field, values['field.format'] === 'JSON_PATH'),
    source: values.field === '' ? `the ${place}` : `${values.field} in the ${place}`,
    useDefaults: values['replace.null.with.default'],
    skips: values['skip.missing.or.null'],
  }));
  return transformPlugin(settings, ({ read, source, skips, useDefaults }) => {
    return (record) => {
      const topic = read(record, useDefaults);
      if (typeof topic === 'string' && topic !== '') return { ...record, topic };
      if (topic !== null) throw cannotRoute(`ExtractTopic needs ${source} to be a string that is not empty`);
      if (skips) return record;
      throw cannotRoute(
        `ExtractTopic found ${source} missing or null. Set skip.missing.or.null to keep the old topic then`,
      );
    };
  });
}

export function extractTopic(part: RecordPart): TransformationPlugin {
  return extractor(part.name, (field, isPath) => {
    const path = field === '' ? [] : isPath ? parseJsonPath(field) : [field];
    return (record, useDefaults) => valueAt(part.value(record), path, useDefaults);
  });
}

export const extractTopicFromHeader = extractor('headers', (field, isPath) => {
  if (field === '' || isPath)
    throw commonError.INVALID_SETTING('It must be the key of a header, with field.format PLAIN');
  return ({ headers }) => headers.findLast(({ key }) => key === field)?.value ?? null;
});
