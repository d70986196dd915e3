// Where each plugin thread starts. The tools are handed in from here, since the runtime does not know them.
import { parentPort, workerData } from 'node:worker_threads';
import type { ThreadData } from '../runtime/threads/protocol.js';
import { ThreadServer } from '../runtime/threads/thread-server.js';
import { installedCatalog } from './catalog.js';

const data: ThreadData = workerData;

if (parentPort) {
  new ThreadServer(
    parentPort,
    data,
    (java) => installedCatalog(data, java),
    {
      preview: async (call, config, limit) =>
        (await import('../tools/preview/preview.js')).preview(call, config, limit),
      tail: async (call, config, request) => (await import('../tools/tail/tail.js')).tail(call, config, request),
      listDeadLetters: async (call, config, limitMs) =>
        (await import('../tools/dead-letters/list.js')).listDeadLetters(call, config, limitMs),
    },
    {
      verify: async (call, config, sink, request) =>
        (await import('../tools/verification/verification.js')).verify(call, config, sink, request),
      replay: async (call, config, request) =>
        (await import('../tools/dead-letters/replay.js')).replayDeadLetters(call, config, request),
    },
  );
}
