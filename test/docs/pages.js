import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';

const FENCED = /^( *)```(\w*)\n(.*?)^\1```$/gms;

function readPage(path) {
  const text = readFileSync(join(PROJECT_ROOT, path), 'utf8');
  const blocks = [...text.matchAll(FENCED)].map(({ 1: indent, 2: language, 3: code, index }) => ({
    page: path,
    place: `${path}:${text.slice(0, index).split('\n').length}`,
    language,
    code: code.replace(new RegExp(`^${indent}`, 'gm'), ''),
  }));
  return { path, blocks, prose: text.replace(FENCED, '') };
}

const manual = readdirSync(join(PROJECT_ROOT, 'docs')).filter((name) => name.endsWith('.md'));

export const PAGES = ['README.md', ...manual.map((name) => `docs/${name}`)].map(readPage);

export const blocksIn = (language) => PAGES.flatMap(({ blocks }) => blocks).filter((b) => b.language === language);

/** The code of the first block of a page that holds this text. */
export function blockWith(path, text) {
  const block = PAGES.find((page) => page.path === path).blocks.find(({ code }) => code.includes(text));
  assert.ok(block, `${path} has no block with ${text}`);
  return block.code;
}
