// A command with a child and a temporary directory, which crashes on any input.
import { Child } from '#scripts/stack/child.js';
import { runCommand } from '#scripts/stack/command.js';
import { freePort, tempDirectory } from '#scripts/stack/index.js';

process.stdin.on('data', () => {
  throw new Error('Told to crash.');
});

await runCommand(async () => {
  const port = await freePort();
  const listen = `net.createServer().listen(${port}, '127.0.0.1', () => console.log('up'))`;
  const server = new Child('The server', process.execPath, ['-e', listen]);
  await server.ready(() => server.output().includes('up'));
  console.log(JSON.stringify({ port, directory: tempDirectory('test').path }));
  await server.exited;
  return 1;
}, []);
