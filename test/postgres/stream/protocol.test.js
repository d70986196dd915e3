import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { ConnectError } from 'penstock/api';
import { writeDigits } from '#connectors/postgres/events/digits.js';
import { formatLsn, parseLsn, readLsn, toLsn } from '#connectors/postgres/protocol/lsn.js';
import { parsePgoutput } from '#connectors/postgres/protocol/pgoutput.js';
import { Tuple } from '#connectors/postgres/protocol/tuple.js';
import { TxidSnapshot } from '#connectors/postgres/server/txid-snapshot.js';
import { MessageQueue } from '#connectors/postgres-client/message-queue.js';

const check = (numRuns, ...parts) => fc.assert(fc.property(...parts), { seed: 20261225, numRuns });

const join = (...parts) => Buffer.concat(parts.flat(Number.POSITIVE_INFINITY).map((part) => Buffer.from(part)));
const unsigned = (bytes, value) =>
  Buffer.from(
    BigInt.asUintN(8 * bytes, BigInt(value))
      .toString(16)
      .padStart(2 * bytes, '0'),
    'hex',
  );
const counted = (text) => [unsigned(4, Buffer.byteLength(text)), text];
const tuple = (cells) => [
  unsigned(2, cells.length),
  cells.map((cell) => (cell === null ? 'n' : cell === undefined ? 'u' : ['t', counted(cell)])),
];

const oid = fc.nat(2 ** 32 - 1);
const lsn = fc.oneof(
  fc.bigInt(0n, 2n ** 64n - 1n),
  fc.bigInt(2n ** 53n - 3n, 2n ** 53n + 3n),
  fc.bigInt(0n, 2n ** 40n),
);
const text = fc.string({ unit: 'grapheme', maxLength: 8 });
const name = text.filter((each) => !each.includes('\0'));
const cells = fc.array(fc.oneof(text, fc.constantFrom(null, undefined)), { maxLength: 6 });
const column = fc.record(
  { inIdentity: fc.boolean(), name, typeOid: oid, modifier: fc.integer() },
  { noNullPrototype: true },
);
const made = (parts, make) => fc.tuple(...parts).map((values) => make(...values));

/** Pairs of a message's bytes and what they mean. */
const message = fc.oneof(
  made([oid, cells], (oid, after) => [
    join('I', unsigned(4, oid), 'N', tuple(after)),
    { kind: 'INSERT', oid, before: null, beforeIsWhole: false, after },
  ]),
  made([oid, fc.constantFrom('', 'K', 'O'), cells, cells], (oid, form, before, after) => [
    join('U', unsigned(4, oid), form && [form, tuple(before)], 'N', tuple(after)),
    { kind: 'UPDATE', oid, before: form ? before : null, beforeIsWhole: form === 'O', after },
  ]),
  made([oid, fc.constantFrom('K', 'O'), cells], (oid, form, before) => [
    join('D', unsigned(4, oid), form, tuple(before)),
    { kind: 'DELETE', oid, before, beforeIsWhole: form === 'O', after: null },
  ]),
  made([lsn, fc.bigInt(-(2n ** 50n), 2n ** 51n), oid], (at, time, xid) => [
    join('B', unsigned(8, at), unsigned(8, time), unsigned(4, xid)),
    { kind: 'begin', commitLsn: toLsn(at), micros: Number(time) + Date.UTC(2000, 0) * 1000, xid },
  ]),
  made([lsn], (at) => [
    join('C\0', unsigned(8, 1), unsigned(8, at), unsigned(8, 2)),
    { kind: 'commit', endLsn: toLsn(at) },
  ]),
  made([oid, name, name, fc.array(column, { maxLength: 4 })], (oid, schema, name, columns) => [
    join(
      'R',
      unsigned(4, oid),
      `${schema}\0${name}\0d`,
      unsigned(2, columns.length),
      columns.map((each) => [
        unsigned(1, each.inIdentity),
        `${each.name}\0`,
        unsigned(4, each.typeOid),
        unsigned(4, each.modifier),
      ]),
    ),
    { kind: 'relation', oid, schema, name, identity: 'd', columns },
  ]),
  made([fc.array(oid)], (oids) => [
    join(
      'T',
      unsigned(4, oids.length),
      '\0',
      oids.map((each) => unsigned(4, each)),
    ),
    { kind: 'truncate', oids },
  ]),
  made([lsn, name], (at, name) => [join('O', unsigned(8, at), `${name}\0`), { kind: 'origin', lsn: toLsn(at), name }]),
  made([oid, name, name], (oid, schema, name) => [
    join('Y', unsigned(4, oid), `${schema}\0${name}\0`),
    { kind: 'type', oid, schema, name },
  ]),
  made([fc.boolean(), name, text], (transactional, prefix, content) => [
    join('M', unsigned(1, transactional), unsigned(8, 1), `${prefix}\0`, counted(content)),
    { kind: 'message', transactional, prefix, content: Buffer.from(content) },
  ]),
);

/** Parses it from the middle of a buffer, as the stream does, between neighbours that it must not depend on. */
function parseAmong(bytes, neighbour) {
  const parsed = parsePgoutput(join(neighbour, bytes, neighbour), neighbour.length, neighbour.length + bytes.length);
  return 'after' in parsed
    ? { ...parsed, before: parsed.before?.cells() ?? null, after: parsed.after?.cells() ?? null }
    : parsed;
}

function outcome(bytes, neighbour) {
  try {
    return parseAmong(bytes, neighbour);
  } catch (error) {
    assert.ok(error instanceof ConnectError && /cannot be read/.test(error.message), error);
    return 'refused';
  }
}

test('every kind of pgoutput message reads back', () =>
  check(1000, message, fc.uint8Array(), ([bytes, meaning], neighbour) => {
    assert.deepEqual(parseAmong(bytes, neighbour), meaning);
  }));

test('a message that is cut short or too long is refused', () =>
  check(1000, message, fc.nat(), ([bytes], cut) => {
    const length = 1 + (cut % (bytes.length - 1));
    assert.equal(outcome(bytes.subarray(0, length), bytes.subarray(length)), 'refused');
    assert.equal(outcome(join(bytes, '\0'), bytes), 'refused');
  }));

test('a frame with no message, which Postgres 13 sends for a dropped origin, is read as such', () => {
  assert.deepEqual(parsePgoutput(Buffer.from('B'), 0, 0), { kind: 'empty' });
});

test('damaged bytes are read or refused, whatever lies around them', () =>
  check(3000, message, fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 }), ([whole], damage) => {
    const bytes = Buffer.from(whole);
    for (const [at, value] of damage) bytes[at % bytes.length] = value;
    assert.deepEqual(outcome(bytes, Buffer.alloc(40, 0)), outcome(bytes, Buffer.alloc(40, 'n')));
  }));

test('the queue finds the same messages however the bytes are cut', () => {
  const frames = fc.array(fc.tuple(fc.constantFrom('d', 'N'), fc.uint8Array({ maxLength: 20 })), { maxLength: 12 });
  check(500, frames, fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 }), (sent, sizes) => {
    const found = { d: [], N: [] };
    const queue = new MessageQueue('d'.charCodeAt(0), {
      passOn: (whole) => found.N.push([...whole.subarray(5)]),
      arrived() {},
    });
    const bytes = join(sent.map(([type, body]) => [type, unsigned(4, body.length + 4), body]));
    for (let at = 0, turn = 0; at < bytes.length; at += sizes[turn++ % sizes.length]) {
      queue.push(bytes.subarray(at, at + sizes[turn % sizes.length]));
      while (queue.next()) found.d.push([...queue.bytes.subarray(queue.start, queue.end)]);
    }
    for (const type of 'dN')
      assert.deepEqual(
        found[type],
        sent.filter(([each]) => each === type).map(([, body]) => [...body]),
      );
  });
});

test('an LSN is exact in every form, beyond 2^53 too', () =>
  check(500, lsn, (value) => {
    const position = readLsn(unsigned(8, value), 0);
    const digits = Buffer.alloc(20);
    assert.equal(position, toLsn(value));
    assert.equal(parseLsn(formatLsn(position)), position);
    assert.equal(digits.toString('latin1', 0, writeDigits(digits, 0, position)), `${value}`);
  }));

test('a tuple made of texts gives them back', () =>
  check(300, cells, (texts) => assert.deepEqual(Tuple.of(texts).cells(), texts)));

test('visibility holds across the wraparound of transaction ids', () => {
  const visibility = new TxidSnapshot(`${2 ** 32 - 2}:${2 ** 32 + 5}:${2 ** 32 - 2},${2 ** 32 + 3}`);
  const xids = [2 ** 32 - 3, 2 ** 32 - 2, 3, 4, 5, 6, 2 ** 30];
  assert.deepEqual(
    xids.map((xid) => visibility.sees(xid)),
    [true, false, false, true, false, false, true],
  );
});
