import { join } from 'node:path';
import { PROJECT_ROOT } from '../stack/paths.js';
import { troubleshootingPage } from './errors-page.js';
import { formatPage } from './markdown.js';
import { settingsPage } from './settings-page.js';

const PAGES = { 'docs/reference/settings.md': settingsPage, 'docs/troubleshooting.md': troubleshootingPage };

/** The pages that are generated from the source, as they should be. */
export function generatedPages(): Promise<{ path: string; text: string }[]> {
  return Promise.all(
    Object.entries(PAGES).map(async ([name, blocks]) => {
      const path = join(PROJECT_ROOT, name);
      return { path, text: await formatPage(path, await blocks()) };
    }),
  );
}
