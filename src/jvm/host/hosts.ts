import { rmSync } from 'node:fs';
import type { Logger } from '../../api/index.js';
import { withTimeout } from '../../support/waiting.js';
import { jvmError } from '../error-codes.js';
import { hostClasses } from './classes.js';
import { HostProcess, type HostSettings, privateFolder } from './host-process.js';
import { findInstallation } from './installation.js';
import type { JavaAccess } from './session.js';

const IDLE_LIFE_MS = 60_000;
const EXIT_WAIT_MS = 5000;
const REMEMBERED_HOSTS = 32;
const LOGGER = 'penstock.java';

/** Where the hosts' log lines go, and the levels that they must reach. */
export interface HostLogging {
  write(level: keyof Logger, logger: string, message: string): void;
  levels(): Readonly<Record<string, string>>;
}

/** Connectors that share a JVM. */
interface HostGroup {
  host: Promise<HostProcess> | null;
  /** Who has used the present host. */
  readonly users: Set<string>;
  lastUsedAt: number;
}

const newGroup = (): HostGroup => ({ host: null, users: new Set(), lastUsedAt: 0 });

/**
 * The worker's JVMs, each started when it is needed and ended when it is idle. All connectors share one, since a JVM costs
 * much memory. When a host fails, its connectors are split between two, so that the one at fault is soon alone.
 */
export class JavaHosts implements JavaAccess {
  private readonly shared = newGroup();
  private readonly movedTo = new Map<string, HostGroup>();
  /** For each host, how to end it so that its end is no failure. */
  private readonly running = new Map<HostProcess, (cause: string) => Promise<string>>();
  private readonly endings = new Map<string, Promise<string>>();
  private classes: Promise<string> | undefined;
  private spareFolder: string | undefined;
  private isStopped = false;

  constructor(
    private readonly settings: HostSettings,
    private readonly logging: HostLogging,
    private readonly env: NodeJS.ProcessEnv = process.env,
  ) {}

  async socketFor(connector: string): Promise<string> {
    const group = this.movedTo.get(connector) ?? this.shared;
    if (connector) group.users.add(connector);
    group.lastUsedAt = Date.now();
    group.host ??= this.start(group).catch((error: unknown) => {
      group.host = null;
      throw error;
    });
    return (await group.host).socket;
  }

  whyEnded(socket: string): Promise<string> {
    const lost = (): Error => jvmError.JAVA_HOST_ENDED('The Java host closed the connection. Its log says why.');
    return withTimeout(EXIT_WAIT_MS, lost, () => this.endings.get(socket) ?? Promise.reject(lost()));
  }

  /** Call it when a logger's level has changed. */
  updateLevels(): void {
    for (const host of this.running.keys()) host.setLevels(this.logging.levels());
  }

  /** Ends the hosts as if they were idle, so that what a scan has loaded takes no memory. No session may be open. */
  async endIdle(): Promise<void> {
    await Promise.all([...this.running.values()].map((retire) => retire('it was no longer needed')));
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    await Promise.all([...this.running.values()].map((retire) => retire('the worker is stopping')));
    if (this.spareFolder) rmSync(this.spareFolder, { recursive: true, force: true });
  }

  private async start(group: HostGroup): Promise<HostProcess> {
    const installation = findInstallation(this.env);
    this.classes ??= hostClasses(installation, () => (this.spareFolder ??= privateFolder()));
    const classes = await this.classes.catch((error: unknown) => {
      this.classes = undefined;
      throw error;
    });
    if (this.isStopped) throw jvmError.JAVA_HOST_ENDED('The worker is stopping.');
    let isRetired = false;
    const retire = (cause: string): Promise<string> => {
      if (!isRetired) {
        group.host = null;
        group.users.clear();
      }
      isRetired = true;
      host.end(cause);
      return host.ended;
    };
    const host: HostProcess = new HostProcess(installation, classes, this.settings, {
      log: (level, logger, message) => this.logging.write(level, logger, message),
      onPing: (sessions) => {
        if (sessions > 0) group.lastUsedAt = Date.now();
        if (Date.now() - group.lastUsedAt >= IDLE_LIFE_MS) void retire('it was no longer needed');
      },
      onStuck: (connector, how) => {
        if (isRetired) return;
        const cause = `a plugin of ${connector ? `the connector ${connector}` : 'the worker'} ${how}`;
        this.logging.write('error', LOGGER, `Ending the Java host, because ${cause}.`);
        this.moveOut([connector]);
        void retire(cause);
      },
    });
    this.running.set(host, retire);
    this.remember(host);
    await host.start();
    host.setLevels(this.logging.levels());
    void host.ended.then((why) => {
      if (isRetired) return;
      this.logging.write('error', LOGGER, why);
      this.moveOut([...group.users].slice(Math.ceil(group.users.size / 2)));
      void retire(why);
    });
    return host;
  }

  private remember(host: HostProcess): void {
    void host.ended.then(() => this.running.delete(host));
    this.endings.set(host.socket, host.ended);
    for (const socket of [...this.endings.keys()].slice(0, -REMEMBERED_HOSTS - this.running.size))
      this.endings.delete(socket);
  }

  private moveOut(connectors: readonly string[]): void {
    const group = newGroup();
    for (const connector of connectors) this.movedTo.set(connector, group);
  }
}
