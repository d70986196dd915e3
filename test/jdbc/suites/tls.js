import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ordersIn, Poller, validate } from '../support/poller.js';

export function tls(engine) {
  test('TLS verifies the server, and presents a client certificate', async (t) => {
    const db = await ordersIn(engine, t, { rows: 1 });
    const { path } = engine.certificates;
    const identity = `sslcert=${path('certified.crt')}&sslkey=${path('certified.pk8')}`;
    const config = (query, host = '127.0.0.1') =>
      db.config({
        mode: 'incrementing',
        'connection.user': 'certified',
        'connection.url': `${db.url({ ...engine.primary, host })}?${query}`,
      });
    const trusting = (mode, authority) => `sslmode=${mode}&sslrootcert=${path(authority)}&${identity}`;
    const refusal = async (...args) => (await validate(config(...args)))[0]?.message;

    await (await Poller.start(t, config(trusting('verify-full', 'authority.crt')))).exactly(1);
    assert.equal(await refusal(trusting('verify-ca', 'authority.crt'), 'localhost'), undefined);
    assert.match(
      await refusal(trusting('verify-full', 'authority.crt'), 'localhost'),
      /does not match.*TLS properties/,
    );
    assert.match(await refusal(trusting('verify-ca', 'stranger.crt')), /certificate.*TLS properties/);
    assert.match(await refusal('sslmode=require'), /requires a valid client certificate|Access denied/);
    assert.match(await refusal(trusting('verify-ca', 'absent.crt')), /sslrootcert in connection.url cannot be read/);
  });
}
