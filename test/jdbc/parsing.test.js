import assert from 'node:assert/strict';
import { PassThrough } from 'node:stream';
import { test } from 'node:test';
import fc from 'fast-check';
import { TimeZone } from '#connectors/jdbc/common/time-zone.js';
import { tlsMode } from '#connectors/jdbc/db/endpoint.js';
import { parseJdbcUrl } from '#connectors/jdbc/db/url.js';
import { findCells } from '#connectors/jdbc/drivers/postgres/dialect.js';
import { readSourceOptions } from '#connectors/jdbc/source/config/options.js';
import { jdbcSource } from '#connectors/jdbc/source/connector.js';
import { instantAt, timestampAt, timestampBefore } from '#connectors/jdbc/source/tracking/timestamp-cursor.js';
import { formatTimestamp, parseTimestamp } from '#connectors/jdbc/source/values/civil-time.js';
import { decimalCodec } from '#connectors/jdbc/source/values/codecs.js';
import { takeDataRows } from '#connectors/postgres-client/pg-internals.js';
import { DecodingSink } from '#src/api/struct.js';

const SEEDED = { seed: 8, numRuns: 300 };
const optionsOf = (config) =>
  readSourceOptions({ 'connection.url': 'jdbc:mysql://db/shop', mode: 'bulk', ...config }, 'confluent');

test('JDBC URLs in each of their forms', () => {
  for (const [url, addresses, database, parameters = {}] of [
    ['jdbc:postgresql://db/shop?user=a%26b&ssl', 'db 5432', 'shop', { user: 'a&b', ssl: '' }],
    ['jdbc:postgresql://[::1]:6432,b/', '::1 6432,b 5432', ''],
    ['jdbc:postgresql:shop', 'localhost 5432', 'shop'],
    ['jdbc:mysql:replication://u:p%3A@a:1,(host=b,port=2)/s', 'a 1,b 2', 's', { user: 'u', password: 'p:' }],
    ['jdbc:mysql://address=(host=a)(port=7)/s', 'a 7', 's'],
    ['jdbc:mariadb:aurora://a?password=1+1%', 'a 3306', '', { password: '1+1%' }],
  ]) {
    const parsed = parseJdbcUrl(url);
    assert.equal(parsed.addresses.map(({ host, port }) => `${host} ${port}`).join(), addresses);
    assert.deepEqual([parsed.database, Object.fromEntries(parsed.parameters)], [database, parameters]);
  }
  fc.assert(
    fc.property(fc.string({ unit: 'grapheme' }), (password) => {
      const { parameters } = parseJdbcUrl(`jdbc:mysql://db/shop?password=${encodeURIComponent(password)}&a=b`);
      assert.equal(parameters.get('password'), password);
    }),
    SEEDED,
  );
});

test("each driver's ways to ask for TLS", () => {
  for (const [url, mode] of [
    ['postgresql://db/', 'prefer'],
    ['postgresql://db/?ssl=true', 'verify-full'],
    ['postgresql://db/?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory', 'require'],
    ['mysql://db/?useSSL=false', 'disable'],
    ['mysql://db/?useSSL=true&requireSSL=true', 'require'],
    ['mysql://db/?sslMode=VERIFY_IDENTITY', 'verify-full'],
    ['mariadb://db/?useSSL=true', 'verify-full'],
  ]) {
    assert.equal(tlsMode(optionsOf({ 'connection.url': `jdbc:${url}` }).endpoint), mode, url);
  }
});

test('settings that cannot be honoured are refused by name, and the URL is never shown', () => {
  for (const [config, pattern] of [
    [{ 'connection.url': 'jdbc:oracle:thin:scott/hunter2@db' }, /Postgres, MySQL and MariaDB only/],
    [{ 'connection.url': 'jdbc:mysql://db:hunter2/' }, /port is not a number/],
    [{ 'connection.url': 'jdbc:mysql://db/?password=hunter2&socketFactory=x' }, /property socketFactory/],
    [{ 'connection.trustCertificateKeyStoreUrl': 'file:x' }, /PEM file in sslrootcert/],
    [{ 'sql.complex.types.enable': 'true' }, /sql.complex.types.enable/],
    [{ 'db.timezone': 'Mars/Olympus' }, /no such time zone/],
    [{ mode: 'xmin' }, /Postgres tables only/],
    [{ mode: 'timestamp' }, /needs timestamp.column.name/],
    [{ mode: 'incrementing', 'query.suffix': 'FOR UPDATE' }, /can only be LIMIT n/],
    [{ mode: 'incrementing', 'reconcile.interval.ms': '1' }, /needs key.enabled=true/],
    [{ query: 'SELECT 1', 'table.whitelist': 'a', 'topic.prefix': 'p' }, /table.whitelist cannot be used with query/],
  ]) {
    assert.throws(
      () => optionsOf(config),
      ({ message }) => pattern.test(message) && !message.includes('hunter2'),
    );
  }
});

test('offsets that make no sense are refused', () => {
  const check = (offset, partition = { protocol: '1', table: 'a.b' }) =>
    jdbcSource('aiven').checkOffsets({}, [{ partition, offset }]);
  check({ incrementing: 4n });
  check(null);
  assert.throws(() => check({ incrementing: '4' }), /must be an integer/);
  assert.throws(() => check({}), /needs "incrementing"/);
  assert.throws(() => check({ timestamp: 1n, timestamp_nanos: 10n ** 9n }), /fraction of a second/);
  assert.throws(() => check({ penstock: '{' }), /damaged/);
  assert.throws(() => check({ incrementing: 4n }, { server: 'x' }), /A partition must be/);
});

test('stamps agree with Date, to the microsecond', () => {
  fc.assert(
    fc.property(fc.integer({ min: -4e12, max: 8e12 }), fc.nat(999), (millis, micros) => {
      const text = `${new Date(millis).toISOString().slice(0, -1).replace('T', ' ')}${String(micros).padStart(3, '0')}`;
      assert.equal(parseTimestamp(`${text}+00`), millis * 1000 + micros);
      assert.equal(formatTimestamp(millis * 1000 + micros), text);
    }),
    SEEDED,
  );
});

test('the floor stays below every stamp written within the window, around each change of the clocks', () => {
  const changes = [
    ['America/New_York', '2023-11-05T06:00Z'],
    ['America/New_York', '2023-03-12T07:00Z'],
    ['Australia/Lord_Howe', '2023-04-01T15:00Z'],
  ].map(([name, at]) => [new TimeZone(name), Date.parse(at) * 1000]);
  const window = 30e6;
  const minutes = fc.integer({ min: -90, max: 90 });
  fc.assert(
    fc.property(fc.constantFrom(...changes), minutes, fc.nat(29), fc.nat(130), ([zone, change], at, late, ahead) => {
      const seen = change + at * 60e6;
      const floor = timestampBefore(zone, timestampAt(zone, seen), window);
      for (const written of [seen - late * 1e6, seen + ahead * 60e6]) assert.ok(timestampAt(zone, written) > floor);
      assert.ok(floor >= timestampAt(zone, seen) - 2 * 3600e6 - window);
      assert.equal(timestampAt(zone, instantAt(zone, timestampAt(zone, seen))), timestampAt(zone, seen));
    }),
    { ...SEEDED, numRuns: 1500 },
  );
});

test('decimals of any length are exact', () => {
  const options = optionsOf({});
  fc.assert(
    fc.property(fc.bigInt(-(10n ** 30n), 10n ** 30n), fc.nat(29), fc.nat(12), (long, cut, scale) => {
      const unscaled = long / 10n ** BigInt(cut);
      const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
      const text = (unscaled < 0n ? '-' : '') + (scale ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits);
      const codec = decimalCodec({ table: 't', column: { name: 'c', precision: 40, scale }, options });
      const sink = new DecodingSink(codec.schema);
      codec.emit(Buffer.from(`9${text}9`), 1, 1 + text.length, sink);
      assert.deepEqual({ ...sink.decoded }, { unscaled, scale });
    }),
    SEEDED,
  );
});

test("Postgres's rows are found wherever the socket cuts them", () => {
  const int32 = (value) => Buffer.from(new Int32Array([value]).buffer).reverse();
  const message = (type, body) => Buffer.concat([Buffer.from(type), int32(body.length + 4), body]);
  const cell = (text) => (text === null ? int32(-1) : Buffer.concat([int32(text.length), Buffer.from(text)]));
  const rows = fc.array(fc.tuple(fc.option(fc.string()), fc.option(fc.string())));
  fc.assert(
    fc.property(rows, fc.integer({ min: 1, max: 40 }), (sent, size) => {
      const end = message('Z', Buffer.from('I'));
      const bytes = Buffer.concat([
        ...sent.map((row) => message('D', Buffer.concat([Buffer.from([0, 2]), ...row.map(cell)]))),
        end,
      ]);
      const [found, passed] = [[], []];
      const socket = new PassThrough().on('data', (chunk) => passed.push(chunk));
      takeDataRows(socket, (body, start) => {
        const cells = new Int32Array(4);
        findCells(body, start, cells, 0, 2);
        found.push([0, 2].map((at) => (cells[at] < 0 ? null : body.toString('utf8', cells[at], cells[at + 1]))));
      });
      for (let at = 0; at < bytes.length; at += size) socket.emit('data', bytes.subarray(at, at + size));
      assert.deepEqual([found, Buffer.concat(passed)], [sent, end]);
    }),
    SEEDED,
  );
});
