import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { PROJECT_ROOT } from '#scripts/stack/paths.js';
import { scratchFiles } from '../support/workers.js';

/** Any failure ends the script, and so does an HTTP error, unless the command is there to print the status code. */
const PREAMBLE = `set -euo pipefail
curl() {
  local flags=(--silent --show-error --noproxy '*')
  [[ "$*" == *--write-out* ]] || flags+=(--fail)
  command curl "\${flags[@]}" "$@"
  echo
}
`;

/** The manual's addresses and paths. A test must replace them, so that it touches nothing of the machine's own. */
const NOT_OURS =
  /(:|port: )(3306|5432|6432|8083|8443|9092|9093)\b|\.example\.com\b|(?<![\w.])\/(etc|opt|srv|var\/lib)\//;

/**
 * A folder in which a page's commands run as they are written, but for `replacements`, which aim them at our servers.
 * The replacements and `env` may be added to later.
 */
export function newShell(t, replacements) {
  const file = scratchFiles(t);
  mkdirSync(file('bin'));
  for (const name of ['penstock', 'penstock.js'])
    symlinkSync(join(PROJECT_ROOT, 'bin/penstock.js'), file(`bin/${name}`));
  const env = { PATH: [file('bin'), dirname(process.execPath), process.env.PATH].join(delimiter) };

  function aim(text) {
    const aimed = replacements.reduce((result, [from, to]) => result.replaceAll(from, to), text);
    assert.doesNotMatch(aimed, NOT_OURS, 'an address or a path has no replacement');
    return aimed;
  }

  function start(script, { cwd = file(''), input = '' } = {}) {
    const child = spawn('bash', ['--norc', '-c', PREAMBLE + aim(script)], { cwd, env, detached: true });
    // A script may end without reading its input.
    child.stdin.on('error', () => {}).end(input);
    const running = { output: '' };
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (running.output += text));
    running.ended = once(child, 'close').then(([code]) => code);
    running.stop = (signal = 'SIGKILL') => {
      if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, signal);
      return running.ended;
    };
    t.after(() => running.stop());
    return running;
  }

  async function run(script, { exitCode = 0, ...options } = {}) {
    const running = start(script, options);
    const code = await running.ended;
    assert.equal(code, exitCode, `${script}\nexited with ${code}:\n${running.output}`);
    return running.output;
  }

  return { file, env, aim, start, run };
}
