import { setting, type TransformationPlugin } from '../api/index.js';
import { javaPattern } from '../java/index.js';
import { JointSettings } from './joint-settings.js';
import { replacer } from './replacement.js';

const settings = new JointSettings(
  {
    regex: setting
      .string({ importance: 'HIGH', doc: 'A Java regular expression. A topic is renamed only if all of it matches.' })
      .map((source) => javaPattern(source)),
    replacement: setting.string({
      importance: 'HIGH',
      doc: 'The new topic. `$1` or `${name}` stands for a group, and a backslash quotes the next character.',
    }),
  },
  'replacement',
  ({ regex, replacement }) => replacer(regex, replacement),
);

export const regexRouter: TransformationPlugin = {
  settings,
  create(config) {
    const route = settings.read(config);
    return (record) => {
      const topic = route(record.topic);
      return topic === null || topic === record.topic ? record : { ...record, topic };
    };
  },
};
