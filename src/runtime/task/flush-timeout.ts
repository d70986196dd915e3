import { ConnectError } from '../../api/index.js';
import type { WorkerSettings } from '../../config/settings/worker-settings.js';
import { withTimeout } from '../../support/waiting.js';

export class FlushTimeoutError extends ConnectError {}

export function withinFlushTimeout<T>(
  settings: WorkerSettings,
  work: (signal: AbortSignal) => Promise<T>,
  parent?: AbortSignal,
): Promise<T> {
  const tooSlow = (): Error => new FlushTimeoutError('Kafka took longer than offset.flush.timeout.ms');
  return withTimeout(settings['offset.flush.timeout.ms'], tooSlow, work, parent);
}
