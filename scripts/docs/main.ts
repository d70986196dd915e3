import { writeFile } from 'node:fs/promises';
import { SETTINGS_PAGE, settingsPage } from './settings-page.js';

await writeFile(SETTINGS_PAGE, await settingsPage());
console.log(`Wrote ${SETTINGS_PAGE}`);
