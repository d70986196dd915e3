import { type ChildProcess, spawn } from 'node:child_process';
import { messageOf, sleep } from '../../src/api/index.js';
import { withTimeout } from '../../src/support/waiting.js';
import { killAtExit } from './leftovers.js';

const KEPT_OUTPUT_CHARS = 4 * 1024 * 1024;
const QUOTED_OUTPUT_CHARS = 6000;
const START_TIMEOUT_MS = 180_000;
const STOP_TIMEOUT_MS = 60_000;

export interface Exit {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
}

export interface ChildOptions {
  /** Added to this process's environment. */
  readonly env?: NodeJS.ProcessEnv;
  readonly cwd?: string;
  readonly user?: { readonly uid: number; readonly gid: number };
  readonly input?: string | Buffer;
  /** Writes to this process's terminal instead of keeping the output. */
  readonly showOutput?: boolean;
  readonly onOutput?: (text: string) => void;
  readonly stopSignal?: NodeJS.Signals;
  readonly killSignal?: NodeJS.Signals;
}

/** A process that cannot outlive this one. It has its own group, so Ctrl-C leaves the order of stopping to us. */
export class Child {
  readonly exited: Promise<Exit>;
  private readonly process: ChildProcess;
  private exit: Exit | undefined;
  private recentOutput = '';
  private readonly stdoutChunks: string[] = [];

  constructor(
    private readonly name: string,
    command: string,
    args: readonly string[],
    private readonly options: ChildOptions = {},
  ) {
    const output = options.showOutput ? 'inherit' : 'pipe';
    const env = { ...process.env, ...options.env };
    this.process = spawn(command, args, {
      ...options.user,
      cwd: options.cwd,
      env,
      detached: true,
      stdio: ['pipe', output, output],
    });
    const forget = this.process.pid === undefined ? undefined : killAtExit(this.pid, options.killSignal ?? 'SIGKILL');
    // A child need not read its input; its exit code tells whether that was a failure.
    this.process.stdin?.on('error', () => {}).end(options.input);
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => this.record(text));
    }
    this.process.on('error', (error) => this.record(`${messageOf(error)}\n`));
    this.exited = new Promise((resolve) => {
      this.process.on('close', (code, signal) => {
        forget?.();
        this.exit = { code, signal };
        resolve(this.exit);
      });
    });
  }

  get pid(): number {
    if (this.process.pid === undefined) throw new Error(`${this.name} could not be started.`);
    return this.process.pid;
  }

  /** The latest few megabytes of both streams. */
  output(): string {
    return this.recentOutput;
  }

  /** Waits for a short-lived program, and returns all of its standard output. Call it straight after construction. */
  async result(): Promise<string> {
    this.process.stdout?.on('data', (text: string) => this.stdoutChunks.push(text));
    if ((await this.exited).code !== 0) throw this.exitError();
    return this.stdoutChunks.join('');
  }

  /** Polls until the server is ready. If it exits or takes too long, fails with its output and leaves it dead. */
  async ready(isReady: () => boolean | Promise<boolean>): Promise<void> {
    const timedOut = (): Error => this.failure(`was not ready after ${START_TIMEOUT_MS / 1000} s`);
    try {
      await withTimeout(START_TIMEOUT_MS, timedOut, async (signal) => {
        while (!(await isReady())) {
          if (this.exit) throw this.exitError();
          await sleep(50, signal);
        }
      });
    } catch (error) {
      await this.kill();
      throw error;
    }
  }

  /** Asks the process to stop, and kills it if it has not after a minute. */
  async stop(): Promise<Exit> {
    this.process.kill(this.options.stopSignal ?? 'SIGTERM');
    const timer = setTimeout(() => void this.kill(), STOP_TIMEOUT_MS);
    return this.exited.finally(() => clearTimeout(timer));
  }

  kill(): Promise<Exit> {
    try {
      if (!this.exit) process.kill(-this.pid, this.options.killSignal ?? 'SIGKILL');
    } catch {
      // It is already gone, and `exited` is about to say so.
    }
    return this.exited;
  }

  private record(text: string): void {
    this.recentOutput += text;
    if (this.recentOutput.length > 2 * KEPT_OUTPUT_CHARS) {
      this.recentOutput = this.recentOutput.slice(-KEPT_OUTPUT_CHARS);
    }
    this.options.onOutput?.(text);
  }

  private exitError(): Error {
    return this.failure(this.exit?.signal ? `was ended by ${this.exit.signal}` : `exited with code ${this.exit?.code}`);
  }

  private failure(what: string): Error {
    const output = this.recentOutput.slice(-QUOTED_OUTPUT_CHARS).trimEnd();
    return new Error(`${this.name} ${what}${output ? `:\n${output}` : '.'}`);
  }
}

/** Runs a program to its end and returns its standard output. Fails with its output unless it exits with 0. */
export function run(command: string, args: readonly string[], options?: ChildOptions): Promise<string> {
  return new Child(command, command, args, options).result();
}
