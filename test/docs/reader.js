// Follows a task page to the letter, from the page's own code blocks.
import assert from 'node:assert/strict';
import { appendFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { eventually } from '../support/servers.js';
import { pageAt } from './pages.js';
import { newSite } from './site.js';

/** A block that is a file names it in its first line. */
const FILE_HEADER = /^(?:#|\/\/) (Add to )?(\S+\.\w+)\n/;

/** A person who runs one of these too early runs it again. */
const ONLY_LOOKS = /^(penstock (status|tail|dead-letters \w)|curl (?!-X)|jq )/;

const patternOf = (line) => new RegExp(`^${line.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replaceAll('…', '.*')}$`);

/** A page may leave out lines of the output, and writes … for a part of a line. */
export function assertShows(output, shownLines) {
  const lines = output.split('\n');
  let next = 0;
  for (const shown of shownLines) {
    next = 1 + lines.findIndex((line, index) => index >= next && patternOf(shown).test(line));
    assert.ok(next > 0, `The page shows\n${shown}\nbut the output is\n${output}`);
  }
}

/** Each method takes the first block that holds a text, and prefers one that has not been used. */
export function openPage(site, path) {
  const { blocks } = pageAt(path);
  const unused = new Set(blocks);

  function take(matches, what) {
    const block = [...unused, ...blocks].find(({ code }) => matches(code));
    assert.ok(block, `${path} has no block with ${what}`);
    unused.delete(block);
    return block;
  }
  const blockWith = (text) => take((code) => code.includes(text), text);

  /** A `console` block has each command after a `$`, and then its output. */
  async function runSession(code, { exitCodes = [], ...options }) {
    let exports = '';
    let output;
    for (const [index, part] of code.split(/^\$ /m).slice(1).entries()) {
      const [command, ...shownLines] = part.trimEnd().split('\n');
      const attempt = async () => {
        output = site.restoreNames(await site.shell.run(exports + command, { ...options, exitCode: exitCodes[index] }));
        assertShows(output, shownLines);
      };
      if (command.startsWith('export ')) exports += `${command}\n`;
      else if (ONLY_LOOKS.test(command)) await eventually(attempt, { timeoutMs: 30_000, intervalMs: 500 });
      else await attempt();
    }
    return output;
  }

  return {
    code: (text) => blockWith(text).code,
    /** Writes these files, or adds to them. */
    save(...names) {
      for (const name of names) {
        const { code } = take((text) => FILE_HEADER.exec(text)?.[2] === name, `the file ${name}`);
        (FILE_HEADER.exec(code)[1] ? appendFileSync : writeFileSync)(site.pathOf(name), site.shell.aim(code));
      }
    },
    /** Returns the output of the last command. */
    async run(text, options = {}) {
      const { language, code } = blockWith(text);
      return language === 'console'
        ? runSession(code, options)
        : site.restoreNames(await site.shell.run(code, options));
    },
    unusedPlaces: () => [...unused].map(({ place }) => place),
  };
}

/** A test of one page, which fails if `follow` leaves one of the page's blocks unused. */
export function followPage(path, follow) {
  test(`${path}, followed to the letter`, async (t) => {
    const site = await newSite(t);
    const page = openPage(site, path);
    await follow({ t, site, page });
    assert.deepEqual(page.unusedPlaces(), [], 'these blocks were not used');
  });
}
