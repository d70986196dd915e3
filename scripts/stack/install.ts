import { accessSync, constants, existsSync, readdirSync } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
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
  /** Several are separated by spaces. Null where that source has none. */
  readonly condaPackage: string | null;
  readonly debianPackage: string | null;
  /** Set if Debian's build runs from any folder, and so needs no root: where its programs are in the package. */
  readonly unpackedFolder?: string;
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
const unpackedNameOf = (tool: Tool): string => `debian-${tool.name}`;

async function find(tool: Tool): Promise<string | undefined> {
  const inCache = [join(cacheRootOf(tool), cacheNameOf(tool), 'env', 'bin')];
  if (tool.unpackedFolder) inCache.push(join(cacheRootOf(tool), unpackedNameOf(tool), tool.unpackedFolder));
  for (const folder of [...tool.folders(), ...inCache]) {
    if (existsSync(folder) && (await tool.isUsable(folder))) return folder;
  }
  return undefined;
}

async function installWithConda(tool: Tool): Promise<void> {
  const conda = onPath('micromamba') ?? onPath('mamba') ?? onPath('conda');
  const packages = tool.condaPackage?.split(' ');
  if (!conda || !packages) return;
  await cached(cacheRootOf(tool), cacheNameOf(tool), async (directory) => {
    const args = ['create', '-y', '-p', join(directory, 'env'), '--override-channels', '-c', 'conda-forge'];
    await step(`Installing ${tool.condaPackage} from conda-forge into ${cacheRootOf(tool)}`, () =>
      run(conda, [...args, ...packages]),
    );
  });
}

async function installWithApt(tool: Tool): Promise<void> {
  const apt = onPath('apt-get');
  const packages = tool.debianPackage?.split(' ');
  if (!apt || !packages || !IS_ROOT) return;
  const env = { DEBIAN_FRONTEND: 'noninteractive' };
  await step(`Installing the system package ${tool.debianPackage} with apt-get`, async () => {
    await run(apt, ['update'], { env });
    await run(apt, ['install', '-y', '--no-install-recommends', ...packages], { env });
  });
}

/** Unpacks the packages, and those that they need and the system lacks, into the cache. */
async function unpackWithApt(tool: Tool): Promise<void> {
  const apt = onPath('apt-get');
  const packages = tool.debianPackage?.split(' ');
  if (!apt || !packages || !tool.unpackedFolder) return;
  await cached(cacheRootOf(tool), unpackedNameOf(tool), (directory) =>
    step(`Unpacking Debian's ${tool.debianPackage} into ${cacheRootOf(tool)}`, async () => {
      const state = join(directory, 'apt');
      const archives = join(state, 'archives');
      for (const folder of [archives, join(state, 'lists')]) await mkdir(join(folder, 'partial'), { recursive: true });
      const options = [`Dir::State::Lists=${state}/lists`, `Dir::Cache=${state}`, 'Debug::NoLocking=1'];
      const flags = options.flatMap((option) => ['-o', option]);
      await run(apt, [...flags, 'update']);
      await run(apt, [...flags, 'install', '-y', '--download-only', '--no-install-recommends', ...packages]);
      for (const name of await readdir(archives)) {
        if (name.endsWith('.deb')) await run('dpkg-deb', ['-x', join(archives, name), directory]);
      }
      await rm(state, { recursive: true });
    }),
  );
}

function manualCommand(tool: Tool): string {
  if (process.platform === 'darwin') return `brew install ${tool.brewPackage}`;
  if (!tool.debianPackage) return `micromamba install -c conda-forge ${tool.condaPackage}`;
  const sudo = IS_ROOT ? '' : 'sudo ';
  return `${sudo}apt-get update && ${sudo}apt-get install -y ${tool.debianPackage}`;
}

async function findOrInstall(tool: Tool): Promise<string> {
  const installed = await find(tool);
  if (installed) return installed;
  say(`${tool.description} was not found.`);
  for (const install of [installWithConda, unpackWithApt, installWithApt]) {
    await install(tool).catch((error: unknown) => say(messageOf(error)));
    const folder = await find(tool);
    if (folder) return folder;
  }
  throw new Error(
    `${tool.description} is needed and could not be installed. Run this, then try again:\n\n  ${manualCommand(tool)}` +
      (tool.condaPackage ? '\n\nOr put micromamba, mamba or conda on the PATH, which needs no root.' : ''),
  );
}

const located = new Map<Tool, Promise<string>>();

/** The folder that holds the tool's programs. Installs the tool if it is missing. */
export function locate(tool: Tool): Promise<string> {
  const folder = located.get(tool) ?? findOrInstall(tool);
  located.set(tool, folder);
  return folder;
}

/** Where an unpacked Debian package keeps the libraries that the system lacks. */
export function libraryEnvironment(prefix: string): NodeJS.ProcessEnv {
  if (prefix === '/usr') return {};
  const folders = [join(prefix, 'lib'), join(prefix, '..', 'lib')]
    .filter((parent) => existsSync(parent))
    .flatMap((parent) => readdirSync(parent).flatMap((name) => (name.includes('-linux-') ? join(parent, name) : [])));
  return folders.length > 0 ? { LD_LIBRARY_PATH: folders.join(delimiter) } : {};
}
