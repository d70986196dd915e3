// Holds the Java host to the compiler's warnings, and to the two rules of Biome's that the compiler lacks.
import { readdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { compileHost } from '../../src/jvm/host/classes.js';
import { kafkaJarsIn } from '../../src/jvm/host/installation.js';
import { runCommand } from '../stack/command.js';
import { locate } from '../stack/install.js';
import { kafkaClassPath } from '../stack/jars.js';
import { tempDirectory } from '../stack/leftovers.js';
import { PROJECT_ROOT } from '../stack/paths.js';
import { say } from '../stack/progress.js';
import { JAVA } from '../stack/tools.js';

const MAX_LINE_LENGTH = 120;
/** `path` and `classfile` would judge Kafka's jars. */
const FLAGS = ['-Xlint:all,-path,-classfile', '-Werror'];

function styleProblems(file: string, text: string): string[] {
  return text.split('\n').flatMap((line, index) => {
    const imported = /^import .*\.(\w+);$/.exec(line)?.[1];
    const isUnused = imported && !new RegExp(`\\b${imported}\\b`).test(text.replace(line, ''));
    if (isUnused) return [`${file}:${index + 1} imports ${imported}, which it does not use.`];
    // As in TypeScript, comments are left to their writer.
    const isTooLong = line.length > MAX_LINE_LENGTH && !/^\s*(\/\/|\/?\*)/.test(line);
    return isTooLong ? [`${file}:${index + 1} is longer than ${MAX_LINE_LENGTH} characters.`] : [];
  });
}

async function lint(): Promise<number> {
  const problems: string[] = [];
  for (const name of await readdir(join(PROJECT_ROOT, 'java-host'), { recursive: true })) {
    const file = join('java-host', name);
    if (name.endsWith('.java')) problems.push(...styleProblems(file, await readFile(join(PROJECT_ROOT, file), 'utf8')));
  }
  for (const problem of problems) say(problem);
  const jars = kafkaJarsIn(dirname(await kafkaClassPath()));
  await compileHost(join(await locate(JAVA), 'javac'), jars, join(tempDirectory('lint').path, 'classes'), FLAGS);
  return problems.length > 0 ? 1 : 0;
}

await runCommand(lint, []);
