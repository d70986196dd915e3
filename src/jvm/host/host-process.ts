import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { Readable } from 'node:stream';
import type { Logger } from '../../api/index.js';
import { withTimeout } from '../../support/waiting.js';
import { jvmError } from '../error-codes.js';
import type { JavaInstallation } from './installation.js';
import { JavaSession } from './session.js';

const READY_LINE = 'penstock-host-ready';
const START_TIMEOUT_MS = 60_000;
const PINGS_PER_TIMEOUT = 4;
const MAX_LINE_LENGTH = 16_384;
const REMEMBERED_LINES = 5;
/** A socket's whole path must fit in about 100 bytes. */
const MAX_TEMP_PATH_BYTES = 64;
const OUT_OF_MEMORY = /^Terminating due to java\.lang\.OutOfMemoryError/;

const DEFAULT_FLAGS = ['-XX:+ExitOnOutOfMemoryError', '-XX:-UsePerfData', '-Djava.awt.headless=true'];
/**
 * It takes the least memory and CPU time, and the host has no heartbeat that a pause could miss. The ratios let the heap
 * grow with what is alive in it, or a source with a long queue would spend its time in full collections.
 */
const DEFAULT_COLLECTOR = ['-XX:+UseSerialGC', '-XX:MinHeapFreeRatio=80', '-XX:MaxHeapFreeRatio=90'];
/** Only the pages that are used take memory. */
const FIRST_HEAP_MB = 192;
/** A busy source has some batches alive at each collection, so a smaller young heap spends its time copying them. */
const YOUNG_HEAP_MB = 128;

export interface HostSettings {
  readonly heapMb: number;
  readonly jvmOptions: readonly string[];
  /** How long the host may take to answer before it is ended. */
  readonly stallTimeoutMs: number;
  /** How long a closed session's plugins may go on before the host is ended. */
  readonly stopTimeoutMs: number;
}

export interface HostListener {
  log(level: keyof Logger, logger: string, message: string): void;
  /** The host has answered, and has this many sessions. */
  onPing(sessions: number): void;
  /** `how` completes "A plugin of the connector". */
  onStuck(connector: string, how: string): void;
}

/** A folder that only this user can enter. */
export function privateFolder(): string {
  const parent = Buffer.byteLength(tmpdir()) > MAX_TEMP_PATH_BYTES ? '/tmp' : tmpdir();
  return mkdtempSync(join(parent, 'penstock-java-'));
}

/** A line with no end is cut, so that it cannot fill the worker's memory. */
function onLines(stream: Readable, listener: (line: string) => void): void {
  let unfinished = '';
  stream.setEncoding('utf8').on('data', (text: string) => {
    const lines = (unfinished + text).split('\n');
    unfinished = (lines.pop() as string).slice(0, MAX_LINE_LENGTH);
    for (const line of lines) if (line.trim()) listener(line.slice(0, MAX_LINE_LENGTH));
  });
}

/** One child JVM. It ends when its standard input closes, and so with the worker, however that ends. */
export class HostProcess {
  readonly socket: string;
  /** Resolves with a sentence that says why. */
  readonly ended: Promise<string>;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly listening: Promise<void>;
  private readonly optionsFile: string;
  private readonly lastLines: string[] = [];
  private control: JavaSession | undefined;
  private cause: string | undefined;
  private watchdog: NodeJS.Timeout | undefined;
  private unansweredPings = 0;

  constructor(
    { java, kafkaJars }: JavaInstallation,
    classes: string,
    private readonly settings: HostSettings,
    private readonly listener: HostListener,
  ) {
    const folder = privateFolder();
    this.socket = join(folder, 'socket');
    this.optionsFile = join(folder, 'options');
    const { heapMb, jvmOptions, stopTimeoutMs } = settings;
    const youngHeap = `-XX:NewSize=${Math.min(YOUNG_HEAP_MB, Math.floor(heapMb / 3))}m`;
    const hasOwnSizes = jvmOptions.some((option) => /^-Xm[snx]/.test(option));
    const hasOwnCollector = jvmOptions.some((option) => /^-XX:\+Use\w+GC$/.test(option));
    const collector = hasOwnCollector ? [] : [...DEFAULT_COLLECTOR, ...(hasOwnSizes ? [] : [youngHeap])];
    // Options may hold a key store's password, and every user can read a command line.
    const options = [...DEFAULT_FLAGS, ...collector, ...jvmOptions, '-cp', [classes, ...kafkaJars].join(delimiter)];
    writeFileSync(this.optionsFile, options.map((option) => `"${option.replace(/["\\]/g, '\\$&')}"\n`).join(''));
    const heap = [`-Xms${Math.min(FIRST_HEAP_MB, heapMb)}m`, `-Xmx${heapMb}m`];
    const args = [...heap, `@${this.optionsFile}`, 'penstock.host.Main', this.socket, String(stopTimeoutMs)];
    // In a process group of its own, Ctrl-C does not reach it before the worker has stopped its tasks.
    this.child = spawn(java, args, { detached: true });
    this.child.stdin.on('error', () => {});
    this.listening = new Promise((resolve) => {
      onLines(this.child.stdout, (line) => (line === READY_LINE ? resolve() : this.printed('info', line)));
    });
    onLines(this.child.stderr, (line) => this.printed('warn', line));
    this.ended = this.exit().finally(() => {
      clearInterval(this.watchdog);
      rmSync(folder, { recursive: true, force: true });
    });
  }

  /** Rejects, and ends the process, if it does not start. */
  async start(): Promise<void> {
    const tooSlow = (): Error => {
      this.end(`it did not start within ${START_TIMEOUT_MS} ms`);
      return jvmError.JAVA_HOST_ENDED(`The Java host did not start within ${START_TIMEOUT_MS} ms.`);
    };
    const failure = await withTimeout(START_TIMEOUT_MS, tooSlow, () => Promise.race([this.listening, this.ended]));
    if (failure) {
      const isTooOld = /UnsupportedClassVersionError|Could not find or load main class @/.test(this.lastLines.join());
      const said = isTooOld ? 'This Java is too old. Install version 17 or later.' : this.lastLines.join(' ');
      throw jvmError.JAVA_NOT_AVAILABLE(`${failure} ${said}`);
    }
    rmSync(this.optionsFile, { force: true });
    this.control = await JavaSession.connect(this.socket, () => this.ended);
    this.control.serve('host.log', (reader) => {
      const level = reader.string().toLowerCase();
      this.listener.log(level === 'trace' ? 'debug' : (level as keyof Logger), reader.string(), reader.string());
    });
    this.control.serve('host.stuck', (reader) => this.listener.onStuck(reader.string(), reader.string()));
    // Pings are counted, not timed, so a pause of the whole machine does not end a healthy host.
    this.watchdog = setInterval(() => this.ping(), this.settings.stallTimeoutMs / PINGS_PER_TIMEOUT).unref();
    this.keepWorkerAlive(false);
  }

  /** Takes Log4j's level for `root` and other loggers, by name. */
  setLevels(levels: Readonly<Record<string, string>>): void {
    this.control?.notice('host.levels', (out) => out.plain(levels));
  }

  /** `cause` completes "The Java host ended because". */
  end(cause: string): void {
    if (this.child.exitCode !== null || this.child.signalCode !== null) return;
    this.cause ??= cause;
    this.keepWorkerAlive(true);
    this.child.kill('SIGKILL');
  }

  private keepWorkerAlive(keep: boolean): void {
    const { child } = this;
    for (const handle of [child, child.stdin as Socket, child.stdout as Socket, child.stderr as Socket]) {
      if (keep) handle.ref();
      else handle.unref();
    }
  }

  /** The last words are waited for only briefly, since a process that a plugin has started may hold the pipes open. */
  private async exit(): Promise<string> {
    const status = await new Promise<string>((resolve) => {
      this.child.on('error', (error) => resolve(`it could not be run: ${error.message}`));
      this.child.on('exit', (code, signal) => {
        const done = (): void => resolve(signal ? `it was killed by ${signal}` : `it exited with code ${code}`);
        this.child.on('close', done);
        setTimeout(done, 200);
      });
    });
    for (const pipe of this.child.stdio) pipe?.destroy();
    return `The Java host ended because ${this.cause ?? status}.`;
  }

  private printed(level: keyof Logger, line: string): void {
    if (OUT_OF_MEMORY.test(line))
      this.cause ??= `it ran out of memory, with a heap of ${this.settings.heapMb} MB. Raise the worker's penstock.java.heap.mb`;
    if (this.lastLines.push(line) > REMEMBERED_LINES) this.lastLines.shift();
    this.listener.log(level, 'penstock.java.output', line);
  }

  private ping(): void {
    if (this.unansweredPings++ >= PINGS_PER_TIMEOUT) {
      this.end(`it did not answer for ${this.settings.stallTimeoutMs} ms (penstock.java.stall.timeout.ms)`);
      return;
    }
    this.control?.call('host.ping').then(
      (reply) => {
        this.unansweredPings = 0;
        this.listener.onPing(reply.int32());
      },
      () => {},
    );
  }
}
