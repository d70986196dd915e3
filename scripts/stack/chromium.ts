import { join } from 'node:path';
import { isExecutable, locate, pathFolders, type Tool } from './install.js';

const CHROMIUM: Tool = {
  name: 'chromium',
  description: 'Chromium',
  condaPackage: null,
  debianPackage: 'chromium',
  brewPackage: 'chromium',
  folders: pathFolders,
  isUsable: async (folder) => isExecutable(join(folder, 'chromium')),
};

export async function chromiumPath(): Promise<string> {
  return join(await locate(CHROMIUM), 'chromium');
}
