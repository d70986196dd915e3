// Preloaded into each test file's process, to end it if it hangs. Node's own --test-timeout limits a file on Node 20
// but only each test on Node 24. The timer has a thread of its own so that it also fires while a test spins.
import { writeSync } from 'node:fs';
import { isMainThread, Worker, workerData } from 'node:worker_threads';

const seconds = Number(process.env.PENSTOCK_TEST_TIMEOUT_S);

if (isMainThread) {
  const isTestFile = process.env.NODE_TEST_CONTEXT !== undefined;
  if (isTestFile) new Worker(new URL(import.meta.url), { workerData: { watching: process.argv[1] } }).unref();
} else if (workerData?.watching) {
  setTimeout(() => {
    writeSync(2, `${workerData.watching} was still running after ${seconds} s. A test hangs or left something open.\n`);
    process.kill(process.pid, 'SIGKILL');
  }, seconds * 1000);
}
