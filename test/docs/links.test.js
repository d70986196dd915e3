import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { PAGES } from './pages.js';

/** As GitHub makes them: a heading that repeats gets a number. */
function anchorsOf({ prose }) {
  const slugs = [...prose.matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats === 0 ? slug : `${slug}-${repeats}`;
  });
}

const links = PAGES.flatMap(({ path, prose }) =>
  [...prose.replace(/`[^`\n]*`/g, '').matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([text, file, anchor]) => ({
    place: `${path}: ${text.slice(1)}`,
    from: path,
    to: file ? join(dirname(path), file) : path,
    anchor,
  })),
);

test('every link leads to a file, and to a heading in it', () => {
  assert.ok(links.some(({ anchor }) => anchor));
  const leadsSomewhere = ({ to, anchor }) => {
    const page = PAGES.find(({ path }) => path === to);
    return anchor ? page && anchorsOf(page).includes(anchor) : existsSync(join(PROJECT_ROOT, to));
  };
  assert.deepEqual(
    links.filter((link) => !leadsSomewhere(link)).map(({ place }) => place),
    [],
  );
});

test('the README links to every page', () => {
  const linked = new Set(['README.md', ...links.filter(({ from }) => from === 'README.md').map(({ to }) => to)]);
  assert.deepEqual(
    PAGES.map(({ path }) => path).filter((path) => !linked.has(path)),
    [],
  );
});

test('every file of the project that a page names exists', () => {
  const named = /(?<![\w./#-])(?:bench|bin|connectors|deploy|scripts|src|test)\/[\w./-]*[\w/](?![\w*/.-]*\*)/g;
  const missing = PAGES.flatMap(({ path, prose, blocks }) =>
    [prose, ...blocks.map(({ code }) => code)]
      .flatMap((text) => text.match(named) ?? [])
      .filter((file) => !existsSync(join(PROJECT_ROOT, file)))
      .map((file) => `${path}: ${file}`),
  );
  assert.deepEqual(missing, []);
});

test('every source path that a page names exists', () => {
  const paths = PAGES.flatMap(
    ({ prose }) => prose.match(/(?<=`)(?:src|connectors|scripts|test)\/[\w./-]+(?=`)/g) ?? [],
  );
  assert.ok(paths.includes('src/api'));
  assert.deepEqual(
    paths.filter((path) => !existsSync(join(PROJECT_ROOT, path))),
    [],
  );
});
