import { destination, pino } from 'pino';
import type { Logger } from '../api/index.js';
import { loggerWritingTo } from './logger.js';

/** Log4j's levels, from quiet to loud, since the REST API and users' settings speak them. */
const LEVELS = ['OFF', 'FATAL', 'ERROR', 'WARN', 'INFO', 'DEBUG', 'TRACE', 'ALL'] as const;
const ROOT = 'root';

export type Level = (typeof LEVELS)[number];

export interface LoggerLevel {
  readonly level: Level;
  readonly lastModified: number | null;
}

export type LogSink = (level: keyof Logger, logger: string, message: string) => void;

export function parseLevel(text: string): Level | undefined {
  return LEVELS.find((level) => level === text.trim().toUpperCase());
}

/** Plain lines on a terminal, and JSON lines otherwise. */
export function standardOutputSink(): LogSink {
  if (process.stdout.isTTY) {
    return (level, _logger, message) => {
      // Users' text must not be able to forge a line or drive the terminal.
      const text = message.replace(/\p{Cc}/gu, (char) => (char === '\n' ? '\n    ' : encodeURIComponent(char)));
      process.stdout.write(`${new Date().toISOString()} ${level.toUpperCase().padEnd(5)} ${text}\n`);
    };
  }
  const output = pino(
    {
      level: 'debug',
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    destination({ sync: true }),
  );
  return (level, logger, message) => output[level]({ logger }, '%s', message);
}

/** The worker's named loggers. A name inherits the level of its nearest dotted ancestor. */
export class Logging {
  private readonly loggers = new Map<string, LoggerLevel>([[ROOT, { level: 'INFO', lastModified: null }]]);

  private readonly levelListeners: (() => void)[] = [];

  constructor(private readonly sink: LogSink) {}

  onLevelChange(listener: () => void): void {
    this.levelListeners.push(listener);
  }

  logger(name: string): Logger {
    this.register(name);
    return loggerWritingTo((level, message) => this.write(level, name, message));
  }

  write(level: keyof Logger, name: string, message: string): void {
    const wanted = LEVELS.indexOf(this.register(name).level);
    if (LEVELS.indexOf(level.toUpperCase() as Level) <= wanted) this.sink(level, name, message);
  }

  levels(): [name: string, level: LoggerLevel][] {
    return [...this.loggers].sort(([a], [b]) => (a < b ? -1 : 1));
  }

  level(name: string): LoggerLevel | undefined {
    return this.loggers.get(name.toLowerCase() === ROOT ? ROOT : name);
  }

  /** Sets a logger and all whose names begin with its own. Returns their names. */
  setLevel(namespace: string, level: Level, modifiedAt: number | null = Date.now()): string[] {
    const prefix = namespace.toLowerCase() === ROOT ? '' : namespace;
    if (prefix) this.register(prefix);
    const affected = this.levels().filter(([name]) => name.startsWith(prefix) && (name !== ROOT || !prefix));
    for (const [name, current] of affected) {
      if (current.level !== level) this.loggers.set(name, { level, lastModified: modifiedAt });
    }
    for (const listener of this.levelListeners) listener();
    return affected.map(([name]) => name);
  }

  private register(name: string): LoggerLevel {
    const entry = this.loggers.get(name) ?? { level: this.inheritedLevel(name), lastModified: null };
    this.loggers.set(name, entry);
    return entry;
  }

  private inheritedLevel(name: string): Level {
    const dot = name.lastIndexOf('.');
    const parent = dot > 0 ? name.slice(0, dot) : ROOT;
    return this.loggers.get(parent)?.level ?? this.inheritedLevel(parent);
  }
}
