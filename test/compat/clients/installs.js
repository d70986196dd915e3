import { basename, delimiter, join } from 'node:path';
import { cached } from '#scripts/stack/cache.js';
import { run, tempDirectory } from '#scripts/stack/index.js';
import { locate, pathFolders } from '#scripts/stack/install.js';
import { resolveJars } from '#scripts/stack/jars.js';
import { CACHE_ROOT } from '#scripts/stack/paths.js';
import { JAVA } from '#scripts/stack/tools.js';

async function succeedsWith(pattern, program, args) {
  return pattern.test(await run(program, args).catch(() => ''));
}

const JDK_21 = {
  ...JAVA,
  name: 'jdk-21',
  description: 'A JDK of Java 21 or later',
  debianPackage: null,
  isUsable: (folder) => succeedsWith(/^javac (2[1-9]|[3-9]\d)/, join(folder, 'javac'), ['--version']),
};

const PYTHON = {
  name: 'python',
  description: 'Python 3 with venv and pip',
  condaPackage: 'python=3.11',
  debianPackage: 'python3-venv',
  brewPackage: 'python',
  folders: pathFolders,
  isUsable: (folder) => succeedsWith(/^ok/, join(folder, 'python3'), ['-c', 'import ensurepip, venv; print("ok")']),
};

/** The `bin` folder of a virtual environment with this package from PyPI. */
export async function pythonPackage(name, version) {
  const environment = await cached(CACHE_ROOT, `${name}-${version}`, async (directory) => {
    await run(join(await locate(PYTHON), 'python3'), ['-m', 'venv', directory]);
    await run(join(directory, 'bin/python'), ['-m', 'pip', 'install', '--quiet', `${name}==${version}`]);
  });
  return join(environment, 'bin');
}

/** Runs a Java source file of this folder with a library from Maven. Fails with its output if it throws. */
export async function runDriver(file, coordinate, args) {
  const [, artifact, version] = coordinate.split(':');
  const jars = join(await resolveJars(`${artifact}-${version}`, [coordinate]), 'lib', '*');
  const jdk = await locate(JDK_21);
  const classes = tempDirectory('driver');
  const sources = ['Driver.java', file].map((name) => join(import.meta.dirname, name));
  await run(join(jdk, 'javac'), ['-proc:none', '-cp', jars, '-d', classes.path, ...sources]);
  const flags = ['-Xmx200m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-cp', classes.path + delimiter + jars];
  return run(join(jdk, 'java'), [...flags, basename(file, '.java'), ...args]).finally(classes.remove);
}
