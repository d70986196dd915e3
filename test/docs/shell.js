import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { scratchFiles } from '../support/workers.js';

/** Any failure ends the script, and so does an HTTP error. */
const PREAMBLE = 'set -euo pipefail; curl() { command curl --silent --show-error --fail --noproxy "*" "$@"; echo; }\n';

/** A folder in which a page's commands run as they are written, but for `replacements`, which aim them at our servers. */
export function newShell(t, replacements) {
  const file = scratchFiles(t);
  mkdirSync(file('bin'));
  for (const name of ['penstock', 'penstock.js'])
    symlinkSync(join(PROJECT_ROOT, 'bin/penstock.js'), file(`bin/${name}`));
  const PATH = [file('bin'), dirname(process.execPath), process.env.PATH].join(delimiter);
  const aim = (text) => replacements.reduce((aimed, [from, to]) => aimed.replaceAll(from, to), text);

  function start(script) {
    const aimed = aim(script);
    assert.doesNotMatch(aimed, /:(8083|9092)\b|\.example\b/, 'an address has no replacement');
    const child = spawn('bash', ['--norc', '-c', PREAMBLE + aimed], { cwd: file(''), env: { PATH }, detached: true });
    const running = { output: '' };
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (running.output += text));
    running.ended = once(child, 'close').then(([code]) => code);
    running.stop = () => {
      if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
      return running.ended;
    };
    t.after(running.stop);
    return running;
  }

  async function run(script, expectedCode = 0) {
    const running = start(script);
    assert.equal(await running.ended, expectedCode, `${script}\n${running.output}`);
    return running.output;
  }

  return { file, aim, start, run };
}
