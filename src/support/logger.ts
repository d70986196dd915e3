import type { Logger } from '../api/index.js';

/** This is apart from logging.ts so that a plugin thread need not load pino. */
export function loggerWritingTo(write: (level: keyof Logger, message: string) => void): Logger {
  return {
    debug: (message) => write('debug', message),
    info: (message) => write('info', message),
    warn: (message) => write('warn', message),
    error: (message) => write('error', message),
  };
}

export const silentLogger: Logger = loggerWritingTo(() => {});
