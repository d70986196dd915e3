import assert from 'node:assert/strict';
import { realpathSync, symlinkSync } from 'node:fs';
import { test } from 'node:test';
import { allowedPath } from '#src/api/allowed-paths.js';
import { scratchFiles } from '../support/workers.js';

test('a file that another task creates during the check is allowed, and a link that leads nowhere is not', (t) => {
  const file = scratchFiles(t);
  const roots = [realpathSync(file(''))];
  function checkWhile(name, create) {
    const lookup = t.mock.method(realpathSync, 'native');
    lookup.mock.mockImplementationOnce(() => {
      create();
      throw new Error('ENOENT');
    });
    try {
      return allowedPath(file(name), roots);
    } finally {
      lookup.mock.restore();
    }
  }
  assert.equal(
    checkWhile('copy', () => file('copy', '')),
    realpathSync(file('copy')),
  );
  assert.throws(() => checkWhile('link', () => symlinkSync(file('../nowhere'), file('link'))), {
    code: 'PATH_NOT_ALLOWED',
  });
});
