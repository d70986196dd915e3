// The Java host's classes are made when the package is built, or else when they are first needed.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { PACKAGE_ROOT } from '../../support/package-root.js';
import { jvmError } from '../error-codes.js';
import { compilerOf, type JavaInstallation } from './installation.js';

const SOURCE = fileURLToPath(new URL('java-host', PACKAGE_ROOT));
export const CLASSES_ROOT = fileURLToPath(new URL('dist/java-host', PACKAGE_ROOT));

/** Stands in for types that an older Kafka lacks. */
const COMPILE_ONLY = 'compile-only';

async function sourceFiles(): Promise<string[]> {
  const names = await readdir(SOURCE, { recursive: true });
  return names.filter((name) => name.endsWith('.java') && !name.startsWith(COMPILE_ONLY)).sort();
}

/** The folder is named after the source, so that classes of another version are never run. */
export async function classesFolder(root = CLASSES_ROOT): Promise<string> {
  const hash = createHash('sha256');
  for (const name of await sourceFiles()) hash.update(await readFile(join(SOURCE, name)));
  return join(root, hash.digest('hex').slice(0, 16));
}

/** The folder appears whole or not at all, since several workers may compile at once. */
export async function compileHost(
  javac: string,
  jars: readonly string[],
  folder: string,
  flags: readonly string[] = ['-nowarn'],
): Promise<void> {
  const draft = `${folder}.${process.pid}`;
  const options = ['--release', '17', '-encoding', 'UTF-8', '-proc:none', '-J-XX:TieredStopAtLevel=1', ...flags];
  await mkdir(draft, { recursive: true });
  try {
    const paths = ['-cp', jars.join(delimiter), '-sourcepath', COMPILE_ONLY, '-implicit:none'];
    const args = [...options, '-d', draft, ...paths, ...(await sourceFiles())];
    await promisify(execFile)(javac, args, { cwd: SOURCE }).catch((error: Error & { stderr?: string }) => {
      throw jvmError.JAVA_HOST_NOT_BUILT(`The Java host does not compile: ${error.stderr || error.message}`);
    });
    await rename(draft, folder).catch((error: unknown) => (existsSync(folder) ? undefined : Promise.reject(error)));
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

/** `spareRoot` is used if the classes are missing and the package's folder cannot be written. */
export async function hostClasses({ java, kafkaJars }: JavaInstallation, spareRoot: () => string): Promise<string> {
  const folder = await classesFolder();
  if (existsSync(folder)) return folder;
  const javac = compilerOf(java);
  if (!javac) {
    throw jvmError.JAVA_HOST_NOT_BUILT(
      'This copy of Penstock was built without its Java host, and there is no JDK here to compile it. Install a JDK, ' +
        'version 17 or later, or build Penstock where there is one.',
    );
  }
  return compileHost(javac, kafkaJars, folder).then(
    () => folder,
    async (error: NodeJS.ErrnoException) => {
      if (!['EACCES', 'EROFS', 'EPERM'].includes(error.code ?? '')) throw error;
      const spare = await classesFolder(spareRoot());
      if (!existsSync(spare)) await compileHost(javac, kafkaJars, spare);
      return spare;
    },
  );
}
