import assert from 'node:assert/strict';
import { appendFile, mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { plugins } from '#connectors/file/manifest.js';
import { eventually, recordingLog } from '../support/servers.js';

const connector = await plugins[0].load();

/** A task on a new file, which is missing if `content` is null. */
async function start(t, content, { position, config } = {}) {
  const directory = await mkdtemp(join(tmpdir(), 'penstock-file-'));
  const file = join(directory, 'input.txt');
  if (content !== null) await writeFile(file, content);
  const controller = new AbortController();
  const log = recordingLog();
  const storedOffset = async ({ filename }) => (filename === file && position !== undefined ? { position } : null);
  const task = await connector.startTask(
    { file, topic: 'lines', ...config },
    { log, signal: controller.signal, storedOffset, storedState: async () => new Map() },
  );
  t.after(async () => {
    controller.abort();
    await task.stop();
    await rm(directory, { recursive: true });
  });
  const next = async () => {
    const { records, offsets } = await task.poll();
    return [records.map(({ value }) => value), offsets[0].offset.position];
  };
  return { file, task, next, controller, warnings: () => log.messages('warn').join('\n') };
}

test("a line becomes a record, and Kafka's offset counts its bytes", async (t) => {
  const { file, task } = await start(t, 'é😀\n');
  const { records, offsets } = await task.poll();
  const [{ timestamp, ...record }] = records;
  assert.equal(typeof timestamp, 'number');
  assert.deepEqual(record, {
    topic: 'lines',
    partition: null,
    keySchema: null,
    key: null,
    valueSchema: { type: 'string', optional: false },
    value: 'é😀',
    headers: [],
  });
  assert.deepEqual(offsets, [{ partition: { filename: file }, offset: { position: 7n } }]);
});

test('LF, CRLF and CR each end a line, and batch.size bounds a batch', async (t) => {
  const { next } = await start(t, 'a\r\n\nb\rc\n', { config: { 'batch.size': '3' } });
  assert.deepEqual(await next(), [['a', '', 'b'], 6n]);
  assert.deepEqual(await next(), [['c'], 8n]);
});

test('a line is held until it is whole, even inside a character or a CRLF', async (t) => {
  const { file, next } = await start(t, Buffer.from('a\né').subarray(0, 3));
  assert.deepEqual(await next(), [['a'], 2n]);
  await appendFile(file, Buffer.from('é\nb\r').subarray(1));
  assert.deepEqual(await next(), [['é'], 5n]);
  const waiting = next();
  await appendFile(file, '\nc\n');
  assert.deepEqual(await waiting, [['b', 'c'], 10n]);
});

test('a large file arrives complete, in bounded batches', async (t) => {
  const lines = Array.from({ length: 3000 }, (_, n) => `${n}é`.repeat(n === 1500 ? 150_000 : n % 300));
  const { next } = await start(t, `${lines.join('\r\n')}\r\n`, { config: { 'batch.size': '1000000' } });
  const seen = [];
  for (let position = 0n; seen.length < lines.length; ) {
    const [batch, end] = await next();
    assert.ok(end - position < 2_000_000n);
    seen.push(...batch);
    position = end;
  }
  assert.ok(seen.join('\n') === lines.join('\n'));
});

test('it resumes at the stored offset', async (t) => {
  const { next, warnings } = await start(t, 'é\nb\n', { position: 3n });
  assert.deepEqual(await next(), [['b'], 5n]);
  assert.equal(warnings(), '');
});

test('an offset inside a line, as the JVM stores after non-ASCII text, repeats that line whole', async (t) => {
  for (const position of [3n, 7n]) {
    const { next, warnings } = await start(t, 'a\néé\r\nb\n', { position });
    assert.deepEqual(await next(), [['éé', 'b'], 10n]);
    assert.match(warnings(), /inside a line/);
  }
});

test('it waits for a missing file', async (t) => {
  const { file, next, warnings } = await start(t, null);
  const waiting = next();
  await eventually(() => assert.match(warnings(), /does not exist/));
  await writeFile(file, 'a\n');
  assert.deepEqual(await waiting, [['a'], 2n]);
});

test('a truncated file is read from the start, even if it has grown again', async (t) => {
  for (const content of ['c\n', 'a much longer line\n']) {
    const { file, task, next, warnings } = await start(t, 'one\ntwo\n');
    await next();
    await writeFile(file, content);
    const reset = {
      records: [],
      offsets: [{ partition: { filename: file }, offset: { position: 0n } }],
      storeNow: true,
    };
    const { state: _, ...batch } = await task.poll();
    assert.deepEqual(batch, reset);
    assert.deepEqual(await next(), [[content.trim()], BigInt(content.length)]);
    assert.match(warnings(), /was truncated/);
  }
});

test('a file that is shorter than its stored offset is read from the start', async (t) => {
  const { next, warnings } = await start(t, 'a\n', { position: 100n });
  assert.deepEqual(
    [await next(), await next()],
    [
      [[], 0n],
      [['a'], 2n],
    ],
  );
  assert.match(warnings(), /shorter than its stored offset/);
});

test('a rotated file is read to its end before the new one', async (t) => {
  const { file, next, warnings } = await start(t, 'a\n');
  await next();
  await rename(file, `${file}.1`);
  await appendFile(`${file}.1`, 'b\nrest');
  await writeFile(file, 'c\n');
  assert.deepEqual(
    [await next(), await next(), await next()],
    [
      [['b'], 4n],
      [['rest'], 0n],
      [['c'], 2n],
    ],
  );
  assert.match(warnings(), /was replaced/);
});

test('an absurdly long line is an error, after the lines before it', async (t) => {
  const { next } = await start(t, `a\n${'x'.repeat(17 * 1024 * 1024)}\n`);
  assert.deepEqual(await next(), [['a'], 2n]);
  await assert.rejects(next(), /The line at byte 2 of .* is longer than 16777216 bytes/);
});

test('a directory is refused', async (t) => {
  const { file, next } = await start(t, null);
  await mkdir(file);
  await assert.rejects(next(), /not a regular file/);
});

test('the signal ends a poll that waits for a file or for a line', async (t) => {
  for (const content of [null, 'unfinished']) {
    const { next, controller } = await start(t, content);
    const waiting = next();
    controller.abort(new Error('stopped'));
    await assert.rejects(waiting, /stopped/);
  }
});

test('standard input, an empty topic and an empty batch are refused by name', () => {
  const problems = connector.settings.check({ topic: '', 'batch.size': '0' });
  assert.deepEqual(
    problems.map(({ key }) => key),
    ['file', 'topic', 'batch.size'],
  );
  assert.match(problems[0].message, /does not read standard input/);
});

test('there is one task, whatever tasks.max allows', async () => {
  const config = { file: 'input.txt', topic: 'lines' };
  assert.deepEqual(await connector.taskConfigs(config, 4), [config]);
});

test('offsets from users are checked, and any partition may be removed', () => {
  const check = (partition, offset) => connector.checkOffsets({}, [{ partition, offset }]);
  check({ filename: 'a' }, { position: 0n });
  check({ other: 'a' }, null);
  assert.throws(() => check({ file: 'a' }, { position: 0n }), /"filename"/);
  for (const offset of [{}, { position: -1n }, { position: '1' }, { position: 1.5 }]) {
    assert.throws(() => check({ filename: 'a' }, offset), /"position"/);
  }
});

const utf16 = (text) => Buffer.from(text, 'utf16le');

test('a file is read in its charset, without its byte order mark, also after a restart', async (t) => {
  // In UTF-16, the second line has the bytes of LF and CR inside its characters.
  const text = 'Zürich\r\n\u0a0d\u0d0a\u0100\u0a00\n';
  const lines = text.trim().split('\r\n');
  const cases = [
    [undefined, Buffer.from(`\ufeff${text}`), lines],
    ['UTF-16', utf16(`\ufeff${text}`), lines],
    ['UTF-16', utf16(`\ufeff${text}`).swap16(), lines],
    ['UTF-16BE', utf16(text).swap16(), lines],
    ['windows-1252', Buffer.from('Z\xfcrich\n\x80\n', 'latin1'), ['Zürich', '€']],
    ['Shift_JIS', Buffer.from('93fa0a967b0a', 'hex'), ['日', '本']],
    [undefined, Buffer.from('a\n\ufeff\ufffd\n'), ['a', '\ufeff\ufffd']],
  ];
  for (const [charset, bytes, [first, second]] of cases) {
    const config = { 'batch.size': '1', ...(charset && { 'file.charset': charset }) };
    const [values, position] = await (await start(t, bytes, { config })).next();
    assert.deepEqual(values, [first]);
    for (const stored of [position, position + 1n]) {
      const resumed = await start(t, bytes, { config, position: stored });
      assert.deepEqual(await resumed.next(), [[second], BigInt(bytes.length)]);
    }
  }
});

test('bytes that do not fit fail the task at their line, after the lines before it', async (t) => {
  const bytes = Buffer.from('a\r\nb\nZ\xfcrich\nc\n', 'latin1');
  const failure = { code: 'FILE_WRONG_CHARSET', message: /^Line 3 of .* is not UTF-8.*offset to 12\.$/ };
  const { next } = await start(t, bytes);
  assert.deepEqual(await next(), [['a', 'b'], 5n]);
  await assert.rejects(next(), failure);
  await assert.rejects((await start(t, bytes, { position: 5n })).next(), failure);
});

test('a file whose first bytes show another charset gives no record', async (t) => {
  const cases = [
    ['UTF-8', utf16('\ufeffa\nb\n')],
    ['UTF-8', utf16('a\nb\n')],
    ['windows-1252', Buffer.from('\ufeffa\n')],
    ['UTF-16LE', utf16('\ufeffa\n').swap16()],
    ['UTF-16', utf16('a\n')],
  ];
  for (const [charset, bytes] of cases) {
    const { next } = await start(t, bytes, { config: { 'file.charset': charset } });
    await assert.rejects(next(), { code: 'FILE_WRONG_CHARSET', message: /^Line 1 of/ });
  }
  const problems = connector.settings.check({ file: 'a', topic: 'a', 'file.charset': 'nonsense' });
  assert.match(problems[0].message, /file\.charset/);
});

test('a longer file that took the place of the old one while the task was down is read from its start', async (t) => {
  const { next } = await start(t, 'first\nsecond\n', { position: 8n });
  assert.deepEqual(
    [await next(), await next()],
    [
      [[], 0n],
      [['first', 'second'], 13n],
    ],
  );
});

test('a file that was replaced while the task was down is noticed, wherever its lines end', async (t) => {
  const first = await start(t, 'é1\nb\n');
  const { offsets, state } = await first.task.poll();
  const resume = async (content, position = offsets[0].offset.position) => {
    await writeFile(first.file, content);
    const task = await connector.startTask(
      { file: first.file, topic: 'lines' },
      {
        log: recordingLog(),
        signal: first.controller.signal,
        storedOffset: async () => ({ position }),
        storedState: async () => new Map(state.map(({ key, value }) => [key, value()])),
      },
    );
    let records = [];
    while (records.length === 0) ({ records } = await task.poll());
    await task.stop();
    return records.map(({ value }) => value);
  };
  assert.deepEqual(await resume('é1\nb\nc\n'), ['c']);
  assert.deepEqual(await resume('é2\nb\nc\n'), ['é2', 'b', 'c']);
  assert.deepEqual(await resume('é\nlonger\n'), ['é', 'longer']);
  assert.deepEqual(await resume('é2\nb\nc\n', 4n), ['b', 'c'], "a user's offset is followed");
});

test('the unfinished last line of a truncated file is sent', async (t) => {
  const { file, next } = await start(t, 'a\nunfinished');
  assert.deepEqual(await next(), [['a'], 2n]);
  await writeFile(file, 'b\n');
  assert.deepEqual(await next(), [['unfinished'], 0n]);
  assert.deepEqual(await next(), [['b'], 2n]);
});
