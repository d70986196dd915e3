import { once } from 'node:events';
import { createServer } from 'node:net';
import { JdbcEndpoint } from '#connectors/jdbc/db/endpoint.js';
import { connect } from '#connectors/jdbc/drivers/connect.js';

const WRITER = { userKey: 'connection.user', writes: true };

/** A JDBC session as a sink would open it, which is closed after the test `t`. */
export async function openJdbc(t, url, config = {}, use = WRITER) {
  const endpoint = new JdbcEndpoint({ 'connection.url': url, ...config }, use);
  const session = await connect(endpoint, new AbortController().signal);
  t.after(() => session.close());
  return session;
}

/** 'ok', or the name and message of the error that the login ends in. */
export const loginOutcome = (t, url, config) =>
  openJdbc(t, url, config).then(
    (session) => session.close().then(() => 'ok'),
    (error) => `${error.name}: ${error.message}`,
  );

/** A server on loopback that answers each chunk with `reply(chunk, count)`, and keeps what it was sent. */
export async function startScriptedServer(t, reply, greeting) {
  const received = [];
  const server = createServer((socket) => {
    let count = 0;
    if (greeting) socket.write(greeting);
    socket.on('error', () => {});
    socket.on('data', (chunk) => {
      received.push(chunk);
      const answer = reply(chunk, count++);
      if (answer) socket.write(answer);
    });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close());
  return { port: server.address().port, text: () => Buffer.concat(received).toString('latin1') };
}
