import { ConnectError, type ReadSettings, Settings, setting } from 'penstock/api';

function required(reason: string): (text: string) => string {
  return (text) => {
    if (text === '') throw new ConnectError(reason);
    return text;
  };
}

export const settings = new Settings({
  file: setting
    .string({
      default: '',
      importance: 'HIGH',
      doc: 'The UTF-8 text file to follow, one record a line. It need not exist yet, but must be named: standard input is not read.',
    })
    .map(required('Penstock does not read standard input. Name a file')),
  topic: setting
    .string({ importance: 'HIGH', doc: 'The topic that receives the lines.' })
    .map(required('String must be non-empty')),
  'batch.size': setting.int({ default: 2000, min: 1, importance: 'LOW', doc: 'The most lines to read at a time.' }),
});

export type FileSettings = ReadSettings<typeof settings>;
