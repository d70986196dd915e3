import { join } from 'node:path';
import { isExecutable, locate, pathFolders, type Tool } from './install.js';

const PROMTOOL: Tool = {
  name: 'promtool',
  description: "Prometheus's promtool",
  condaPackage: null,
  debianPackage: 'prometheus',
  unpackedFolder: 'usr/bin',
  brewPackage: 'prometheus',
  folders: pathFolders,
  isUsable: async (folder) => isExecutable(join(folder, 'promtool')),
};

export async function promtoolPath(): Promise<string> {
  return join(await locate(PROMTOOL), 'promtool');
}
