import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { layoutProblems } from '#scripts/layout/check.js';
import { tempDirectory } from '#scripts/stack/index.js';

const SOUND = {
  'src/low/README.md': '# low\n\nMay import: nothing else.\n',
  'src/low/a.ts': "import { x } from 'node:fs';",
  'src/high/README.md': '# high\n\nMay import:\n`src/low`.\n\nNever `connectors`.\n',
  'src/high/b.ts': "import { a } from '../low/a.js';\nimport { c } from './inner/c.js';",
  'src/high/inner/README.md': '# inner\n',
  'src/high/inner/c.ts': '',
  'connectors/one/README.md': '# one\n\nMay import: `src/low`.\n',
  'connectors/one/d.ts': "import { a } from '#src/low/a.js';",
};

function problemsWith(changes) {
  const root = tempDirectory('layout').path;
  for (const [path, text] of Object.entries({ ...SOUND, ...changes })) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return layoutProblems(root).join('\n');
}

test('a sound layout has no problems', () => assert.equal(problemsWith({}), ''));

const FAULTS = [
  ['a cycle, even of types', 'src/high/inner/c.ts', "import type { B } from '../b.js';", /^Folders import each other/],
  [
    'a forbidden import',
    'src/high/inner/c.ts',
    "await import('#connectors/one/d.js');",
    /c\.ts imports connectors\/one/,
  ],
  ['a folder without a README', 'src/low/more/e.ts', '', /^src\/low\/more\/README\.md is missing/],
  ['a README without its rule', 'src/low/README.md', '# low\n', /lacks a paragraph "May import:"/],
  ['an error without a code', 'src/low/a.ts', "throw new DataError('no');", /a\.ts makes an error without a code/],
];

for (const [what, path, text, problem] of FAULTS) {
  test(`${what} is refused`, () => assert.match(problemsWith({ [path]: text }), problem));
}
