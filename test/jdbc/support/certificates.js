import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDirectory } from '#scripts/stack/index.js';

/** An authority that has signed `server` (for 127.0.0.1 only) and the client `certified`, and a `stranger`. */
export function makeCertificates() {
  const folder = tempDirectory('certificates').path;
  const openssl = (line) => execFileSync('openssl', line.split(' '), { cwd: folder, stdio: 'pipe' });
  const signed = ' -CA authority.crt -CAkey authority.key -addext basicConstraints=CA:FALSE';
  const subjects = {
    authority: '',
    stranger: '',
    certified: signed,
    server: `${signed} -addext subjectAltName=IP:127.0.0.1`,
  };
  for (const [name, more] of Object.entries(subjects)) {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout ${name}.key`;
    openssl(`req -x509 ${key} -out ${name}.crt -days 2 -subj /CN=${name}${more}`);
  }
  openssl('pkcs8 -topk8 -nocrypt -in certified.key -outform DER -out certified.pk8');
  const path = (name) => join(folder, name);
  return { path, read: (name) => readFileSync(path(name)) };
}
