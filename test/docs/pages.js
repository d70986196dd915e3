import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';

const FENCED = /^( *)```(\w*)\n(.*?)^\1```$/gms;

export function parsePage(path, text) {
  const blocks = [...text.matchAll(FENCED)].map(({ 1: indent, 2: language, 3: code, index }) => ({
    page: path,
    place: `${path}:${text.slice(0, index).split('\n').length}`,
    language,
    code: code.replace(new RegExp(`^${indent}`, 'gm'), ''),
  }));
  return { path, blocks, prose: text.replace(FENCED, '') };
}

const readPage = (path) => parsePage(path, readFileSync(join(PROJECT_ROOT, path), 'utf8'));

const manual = readdirSync(join(PROJECT_ROOT, 'docs'), { recursive: true }).filter((name) => name.endsWith('.md'));

export const PAGES = ['README.md', ...manual.map((name) => `docs/${name}`)].map(readPage);

/** The pages that a reader follows step by step. */
export const TASK_PAGES = PAGES.filter(({ path }) => /^docs\/(first-hour\.md$|tasks\/)/.test(path));

export function pageAt(path) {
  const page = PAGES.find((one) => one.path === path);
  assert.ok(page, `There is no page ${path}`);
  return page;
}

export const blocksIn = (language) => PAGES.flatMap(({ blocks }) => blocks).filter((b) => b.language === language);

/** The code of the first block of a page that holds this text. */
export function blockWith(path, text) {
  const block = pageAt(path).blocks.find(({ code }) => code.includes(text));
  assert.ok(block, `${path} has no block with ${text}`);
  return block.code;
}
