import type { Logger } from '../api/index.js';

/** A logger whose every level goes through one function. */
export function loggerWritingTo(write: (level: keyof Logger, message: string) => void): Logger {
  return {
    debug: (message) => write('debug', message),
    info: (message) => write('info', message),
    warn: (message) => write('warn', message),
    error: (message) => write('error', message),
  };
}
