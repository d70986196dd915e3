import { join } from 'node:path';
import { run } from '../stack/child.js';
import { PROJECT_ROOT } from '../stack/paths.js';

export const REGENERATE = 'npm run docs';

/** A note to whoever opens a generated page to edit it. Readers of the rendered page do not see it. */
export const generatedFrom = (source: string): string => `<!-- Generated from ${source} by "${REGENERATE}". -->`;

/** Joins a page's blocks, and formats them as the linter wants. */
export function formatPage(path: string, blocks: readonly string[]): Promise<string> {
  const biome = join(PROJECT_ROOT, 'node_modules/@biomejs/biome/bin/biome');
  const input = `${blocks.join('\n\n')}\n`;
  return run(process.execPath, [biome, 'format', `--stdin-file-path=${path}`], { cwd: PROJECT_ROOT, input });
}
