import { parseListeners, type RestListener } from './rest-settings.js';
import type { WorkerSettings } from './worker-settings.js';

export const EVERY_INTERFACE_LISTENER = 'http://:8083';
const LOOPBACK_LISTENER = 'http://127.0.0.1:8083';

export function wantsLogin(settings: WorkerSettings): boolean {
  const files = [settings['penstock.rest.users.file'], settings['penstock.rest.tokens.file']];
  return settings['rest.extension.classes'] || files.some((file) => file !== null);
}

/** Whether nothing in the config says that the worker is meant to be reached from the network. */
export function isLoopbackByDefault(settings: WorkerSettings): boolean {
  return settings.listeners === null && !settings['rest.advertised.host.name'] && !wantsLogin(settings);
}

export function listenersOf(settings: WorkerSettings): [RestListener, ...RestListener[]] {
  return (
    settings.listeners ?? parseListeners([isLoopbackByDefault(settings) ? LOOPBACK_LISTENER : EVERY_INTERFACE_LISTENER])
  );
}
