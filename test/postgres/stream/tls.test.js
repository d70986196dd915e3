import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { setUp } from '../support.js';
import { drainBriefly, ownServer, TABLE } from './helpers.js';

const folder = mkdtempSync(join(tmpdir(), 'penstock-tls-'));
after(() => rmSync(folder, { recursive: true }));
const path = (name) => join(folder, name);
const openssl = (line) => execFileSync('openssl', line.split(' '), { cwd: folder, stdio: 'pipe' });

function certify(name, more = '') {
  const key = `-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout ${name}.key`;
  openssl(`req -x509 ${key} -out ${name}.crt -days 2 -subj /CN=${name}${more}`);
}

certify('authority');
certify('stranger');
certify('server', ' -CA authority.crt -CAkey authority.key -addext subjectAltName=IP:127.0.0.1');
certify('carol', ' -CA authority.crt -CAkey authority.key');
openssl('pkcs8 -topk8 -in carol.key -outform DER -out carol.pk8 -passout pass:open');
openssl('pkcs12 -export -in carol.crt -inkey carol.key -out carol.p12 -passout pass:open');

const server = ownServer({
  settings: { ssl: 'on', ssl_ca_file: 'authority.crt', password_encryption: 'scram-sha-256' },
  files: Object.fromEntries(
    ['server.key', 'server.crt', 'authority.crt'].map((name) => [name, readFileSync(path(name))]),
  ),
  hba: [
    'hostssl all alice 127.0.0.1/32 scram-sha-256',
    'hostnossl all bob 127.0.0.1/32 scram-sha-256',
    'hostssl all carol 127.0.0.1/32 cert',
    'host all alice,bob,carol 127.0.0.1/32 reject',
  ],
});

const prepare = (t, user) =>
  setUp(
    t,
    `${TABLE} INSERT INTO t VALUES (1); CREATE ROLE ${user} SUPERUSER LOGIN PASSWORD 'open'`,
    { 'database.user': user, 'database.password': 'open' },
    { url: server.url },
  );

/** Each case is the settings after `database.`, and the pattern of the one problem or null. */
async function assertOutcomes(source, cases) {
  for (const [settings, expected] of cases) {
    const config = Object.fromEntries(Object.entries(settings).map(([key, value]) => [`database.${key}`, value]));
    const problems = (await source.validate(config)).map(({ key, message }) => `${key}: ${message}`).join('\n');
    assert.match(problems, expected ?? /^$/, JSON.stringify(settings));
  }
}

test('each sslmode does what it says, and rows flow over TLS with SCRAM', async (t) => {
  const { db, source } = await prepare(t, 'alice');
  const [authority, stranger] = [path('authority.crt'), path('stranger.crt')];
  await assertOutcomes(source, [
    [{ sslmode: 'disable' }, /^database\.user: .*pg_hba\.conf/],
    [{ sslmode: 'allow' }, null],
    [{ sslmode: 'prefer' }, null],
    [{ sslmode: 'require' }, null],
    [{ sslmode: 'require', password: 'wrong' }, /^database\.password: /],
    [{ sslmode: 'verify-ca', sslrootcert: authority, hostname: 'localhost' }, null],
    [{ sslmode: 'verify-ca', sslrootcert: stranger }, /^database\.sslmode: TLS with/],
    [{ sslmode: 'verify-ca', sslrootcert: path('absent') }, /^database\.sslrootcert: .*cannot be read/],
    [{ sslmode: 'verify-full', sslrootcert: authority, hostname: 'localhost' }, /^database\.sslmode: .*does not match/],
    [{ sslmode: 'verify-full', sslrootcert: stranger }, /^database\.sslmode: TLS with/],
  ]);
  await source.start({ 'database.sslmode': 'verify-full', 'database.sslrootcert': authority });
  await db.query(`INSERT INTO t VALUES (2, repeat('x', 3000000))`);
  assert.equal(await drainBriefly(db, source), 'r1 c2');
});

test('prefer falls back on plain text, and require does not', async (t) => {
  const { source } = await prepare(t, 'bob');
  await assertOutcomes(source, [
    [{ sslmode: 'prefer' }, null],
    [{ sslmode: 'require' }, /^database\.user: .*pg_hba\.conf/],
  ]);
});

test('a client key may be PEM, encrypted PKCS #8 or PKCS #12', async (t) => {
  const { source } = await prepare(t, 'carol');
  const base = { sslmode: 'require', sslcert: path('carol.crt') };
  await assertOutcomes(source, [
    [{ sslmode: 'require' }, /^database\.user: .*client certificate/],
    [{ ...base, sslkey: path('carol.key') }, null],
    [{ ...base, sslkey: path('carol.pk8'), sslpassword: 'open' }, null],
    [{ ...base, sslkey: path('carol.p12'), sslpassword: 'open' }, null],
    [{ ...base, sslkey: path('carol.pk8'), sslpassword: 'wrong' }, /^database\.sslkey: .*database\.sslpassword/],
    [{ ...base, sslkey: path('stranger.key') }, /^database\.sslkey: /],
    [
      { sslmode: 'require', sslcert: path('stranger.crt'), sslkey: path('stranger.key') },
      /^database\.sslmode: TLS with/,
    ],
  ]);
});
