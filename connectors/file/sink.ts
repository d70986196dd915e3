import { type FileHandle, open } from 'node:fs/promises';
import { messageOf, Settings, type SinkConnector, setting } from 'penstock/api';
import { allowedDataPath, dataPathProblems } from '#src/api/allowed-paths.js';
import { javaToString } from '#src/java/index.js';
import { fileError } from './error-codes.js';

const settings = new Settings({
  file: setting.string({
    default: null,
    importance: 'HIGH',
    doc: 'The file that values are appended to, one a line. By default, standard output.',
  }),
});

async function openForAppending(path: string): Promise<FileHandle> {
  try {
    return await open(path, 'a');
  } catch (error) {
    throw fileError.FILE_NOT_WRITABLE(
      `Cannot open ${path}: ${messageOf(error)}. Name a file that the worker may write.`,
    );
  }
}

async function appendDurably(file: FileHandle, text: string): Promise<void> {
  await file.appendFile(text);
  // A pipe or a device has nothing to sync.
  await file.datasync().catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EINVAL') throw error;
  });
}

function print(text: string): Promise<void> {
  return new Promise((resolve, reject) => process.stdout.write(text, (error) => (error ? reject(error) : resolve())));
}

export const fileSink: SinkConnector = {
  settings,
  validate: async (config) => dataPathProblems('file', config.file),

  rowEffects:
    () =>
    ({ topic }) => ({ kind: 'append', table: topic }),

  async taskConfigs(config, maxTasks) {
    return Array.from({ length: maxTasks }, () => config);
  },

  async startTask(config) {
    const { file: path } = settings.read(config);
    const file = path ? await openForAppending(allowedDataPath(path)) : null;
    return {
      async put(records) {
        const text = records.map(({ valueSchema, value }) => `${javaToString(valueSchema, value)}\n`).join('');
        await (file ? appendDurably(file, text) : print(text));
      },
      async stop() {
        await file?.close();
      },
    };
  },
};
