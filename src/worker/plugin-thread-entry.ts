import { parentPort, workerData } from 'node:worker_threads';
import { ThreadServer } from '../runtime/threads/thread-server.js';
import { installedCatalog } from './catalog.js';

if (parentPort) new ThreadServer(parentPort, workerData, installedCatalog());
