import { accessSync, constants, existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { messageOf } from '../../src/api/index.js';
import { cached } from './cache.js';
import { run } from './child.js';
import { CACHE_ROOT, IS_ROOT } from './paths.js';
import { say, step } from './progress.js';

export interface Tool {
  readonly name: string;
  /** The name and what is required of it, for messages. */
  readonly description: string;
  readonly condaPackage: string;
  readonly debianPackage: string;
  readonly brewPackage: string;
  /** Where its conda environment goes, if not in the user's cache. */
  readonly cacheRoot?: string;
  /** Folders that may hold its programs, best first. */
  folders(): string[];
  isUsable(folder: string): Promise<boolean>;
}

export function pathFolders(): string[] {
  return (process.env.PATH ?? '').split(delimiter).filter(Boolean);
}

export function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

function onPath(program: string): string | undefined {
  return pathFolders()
    .map((folder) => join(folder, program))
    .find(isExecutable);
}

const cacheRootOf = (tool: Tool): string => tool.cacheRoot ?? CACHE_ROOT;
const cacheNameOf = (tool: Tool): string => `conda-${tool.name}`;

async function find(tool: Tool): Promise<string | undefined> {
  for (const folder of [...tool.folders(), join(cacheRootOf(tool), cacheNameOf(tool), 'env', 'bin')]) {
    if (existsSync(folder) && (await tool.isUsable(folder))) return folder;
  }
  return undefined;
}

async function installWithConda(tool: Tool): Promise<void> {
  const conda = onPath('micromamba') ?? onPath('mamba') ?? onPath('conda');
  if (!conda) return;
  await cached(cacheRootOf(tool), cacheNameOf(tool), async (directory) => {
    const args = ['create', '-y', '-p', join(directory, 'env'), '--override-channels', '-c', 'conda-forge'];
    await step(`Installing ${tool.condaPackage} from conda-forge into ${cacheRootOf(tool)}`, () =>
      run(conda, [...args, tool.condaPackage]),
    );
  });
}

async function installWithApt(tool: Tool): Promise<void> {
  const apt = onPath('apt-get');
  if (!apt || !IS_ROOT) return;
  const env = { DEBIAN_FRONTEND: 'noninteractive' };
  await step(`Installing the system package ${tool.debianPackage} with apt-get`, async () => {
    await run(apt, ['update'], { env });
    await run(apt, ['install', '-y', '--no-install-recommends', tool.debianPackage], { env });
  });
}

function manualCommand(tool: Tool): string {
  if (process.platform === 'darwin') return `brew install ${tool.brewPackage}`;
  const sudo = IS_ROOT ? '' : 'sudo ';
  return `${sudo}apt-get update && ${sudo}apt-get install -y ${tool.debianPackage}`;
}

async function findOrInstall(tool: Tool): Promise<string> {
  const installed = await find(tool);
  if (installed) return installed;
  say(`${tool.description} was not found.`);
  for (const install of [installWithConda, installWithApt]) {
    await install(tool).catch((error: unknown) => say(messageOf(error)));
    const folder = await find(tool);
    if (folder) return folder;
  }
  throw new Error(
    `${tool.description} is needed and could not be installed. Run this, then try again:\n\n  ${manualCommand(tool)}\n\n` +
      'Or put micromamba, mamba or conda on the PATH, which needs no root.',
  );
}

const located = new Map<Tool, Promise<string>>();

/** The folder that holds the tool's programs. Installs the tool if it is missing. */
export function locate(tool: Tool): Promise<string> {
  const folder = located.get(tool) ?? findOrInstall(tool);
  located.set(tool, folder);
  return folder;
}
