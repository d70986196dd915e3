import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { API_CODES } from '../../src/api/error-codes.js';
import type { ErrorPolicy } from '../../src/api/index.js';
import { commonError, type ErrorCode } from '../../src/support/error-codes.js';
import { PROJECT_ROOT } from '../stack/paths.js';
import { REGENERATE } from './markdown.js';

const INTRODUCTION = `# Error codes

Generated from the \`error-codes.ts\` files in the source by \`${REGENERATE}\`.

The trace of a failed task ends with one of these codes. A code stays the same from release to release. The message before it
names the table, topic or setting, and often has a more exact remedy.`;

const SECTIONS: Readonly<Record<ErrorPolicy, string>> = {
  manual: '## Failures that need a person\n\nThe task, the request or the command fails.',
  retry: '## Failures that are retried\n\nThese may pass by themselves, and fail a task only when its retries run out.',
  'bad-record': '## Bad records\n\nOne record is at fault. The task fails unless `errors.tolerance=all`.',
};

/** The codes of the plugin contract and of every catalog. `commonError` repeats one of the contract's. */
export async function errorCodes(): Promise<ErrorCode[]> {
  const codes: ErrorCode[] = Object.entries(API_CODES)
    .filter(([code]) => !(code in commonError.codes))
    .map(([code, entry]) => ({ code, ...entry }));
  for (const top of ['src', 'connectors']) {
    const files = readdirSync(join(PROJECT_ROOT, top), { recursive: true, encoding: 'utf8' });
    for (const file of files.filter((name) => name.endsWith('error-codes.ts'))) {
      const built = pathToFileURL(join(PROJECT_ROOT, 'dist', top, file.replace(/ts$/, 'js')));
      const exported: Record<string, { codes?: Record<string, ErrorCode> }> = await import(built.href);
      codes.push(...Object.values(exported).flatMap((catalog) => Object.values(catalog.codes ?? {})));
    }
  }
  return codes.sort((one, other) => (one.code < other.code ? -1 : 1));
}

export async function errorsPage(): Promise<string[]> {
  const codes = await errorCodes();
  const sections = Object.entries(SECTIONS).flatMap(([policy, heading]) => {
    const rows = codes
      .filter((each) => each.policy === policy)
      .map(({ code, remedy }) => `| \`${code}\` | ${remedy} |`);
    return [heading, ['| Code | Remedy |', '| - | - |', ...rows].join('\n')];
  });
  return [INTRODUCTION, ...sections];
}
