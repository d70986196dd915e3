// Holds the source to its layout, which each folder's README.md states.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const ROOTS = ['src', 'connectors'];
const SPECIFIER = /(?:\bfrom|\bimport)[ (]'([^']+)'/g;
const MAY_IMPORT = /^May import:([\s\S]*?)(?:\n\n|$(?![\s\S]))/m;
/** Built-in code makes its errors from a catalog, so that each has a code and a remedy. */
const ERROR_WITHOUT_CODE = /\bnew (?:Connect|Data|Retriable)Error\(/;

interface Import {
  readonly file: string;
  readonly from: string;
  readonly to: string;
}

const isWithin = (folder: string, parent: string): boolean => `${folder}/`.startsWith(`${parent}/`);

/** Null for a package. */
function folderOf(file: string, specifier: string): string | null {
  if (specifier.startsWith('.')) return dirname(join(dirname(file), specifier));
  if (specifier.startsWith('#')) return dirname(specifier.slice(1));
  return specifier.startsWith('penstock/') ? specifier.replace('penstock', 'src') : null;
}

/** One cycle for each import that closes one, as the imports along it. */
function cycles(imports: readonly Import[]): Import[][] {
  const edges = new Map(imports.map((each) => [`${each.from} ${each.to}`, each]));
  const found: Import[][] = [];
  const finished = new Set<string>();
  const visit = (folder: string, path: readonly Import[]): void => {
    const start = path.findIndex(({ from }) => from === folder);
    if (start >= 0) found.push(path.slice(start));
    if (start >= 0 || finished.has(folder)) return;
    for (const edge of edges.values()) if (edge.from === folder) visit(edge.to, [...path, edge]);
    finished.add(folder);
  };
  for (const { from } of edges.values()) visit(from, []);
  return found;
}

function readmeProblems(root: string, folder: string, imports: readonly Import[]): string[] {
  const readme = join(folder, 'README.md');
  if (!existsSync(join(root, readme))) return [`${readme} is missing. Say there what the folder is for.`];
  const rule = MAY_IMPORT.exec(readFileSync(join(root, readme), 'utf8'))?.[1];
  if (rule === undefined) return ROOTS.includes(dirname(folder)) ? [`${readme} lacks a paragraph "May import:".`] : [];
  const allowed = [folder, ...[...rule.matchAll(/`([^`]+)`/g)].map(([, name]) => name as string)];
  return imports
    .filter(({ from, to }) => isWithin(from, folder) && !allowed.some((each) => isWithin(to, each)))
    .map(({ file, to }) => `${file} imports ${to}, which ${readme} does not allow.`);
}

export function layoutProblems(root: string): string[] {
  const sources = ROOTS.flatMap((top) =>
    readdirSync(join(root, top), { recursive: true, encoding: 'utf8' })
      .filter((name) => /\.tsx?$/.test(name))
      .map((name) => ({ file: join(top, name), text: readFileSync(join(root, top, name), 'utf8') })),
  );
  const imports = sources.flatMap(({ file, text }) =>
    [...text.matchAll(SPECIFIER)].flatMap(([, specifier = '']) => {
      const to = folderOf(file, specifier);
      return to === null || to === dirname(file) ? [] : [{ file, from: dirname(file), to }];
    }),
  );
  const folders = new Set(sources.flatMap(({ file }) => [file.split('/', 2).join('/'), dirname(file)]));
  const problems = [
    ...[...folders].flatMap((folder) => readmeProblems(root, folder, imports)),
    ...cycles(imports).map(
      (cycle) => `Folders import each other: ${cycle.map(({ file, to }) => `${file} imports ${to}`).join(', and ')}.`,
    ),
    ...sources
      .filter(({ file, text }) => !isWithin(file, 'src/api') && ERROR_WITHOUT_CODE.test(text))
      .map(({ file }) => `${file} makes an error without a code. Use a catalog, as in src/support/error-codes.ts.`),
  ];
  return [...new Set(problems)];
}
