import { randomBytes } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Child } from './child.js';
import { type JavaOptions, runJava, spawnJava } from './java.js';
import { tempDirectory } from './leftovers.js';
import { freePort, LOOPBACK } from './ports.js';
import { type Properties, writeProperties } from './properties.js';

export interface KafkaOptions {
  /** More than one also get a controller of their own, so that any of them may fail. */
  readonly brokers?: number;
  /** Another release than the usual one, such as `3.9.1`. */
  readonly version?: string;
  readonly settings?: Properties;
  readonly jvmFlags?: readonly string[];
  /** Given a broker's port, returns the port that clients are told to use, such as that of a proxy in front of it. */
  readonly advertise?: (port: number) => number | Promise<number>;
}

export interface Kafka {
  readonly bootstrap: string;
  /** Reaches the brokers without passing the advertised ports. */
  readonly directBootstrap: string;
  /** In the order of their ids, which start at 1. */
  readonly brokers: readonly KafkaNode[];
  /** Ends every node and removes the data. */
  stop(): Promise<void>;
}

const CONTROLLER_ID = 100;

export class KafkaNode {
  private child: Child | undefined;

  constructor(
    readonly id: number,
    private readonly configFile: string,
    private readonly java: JavaOptions,
  ) {}

  get pid(): number | undefined {
    return this.child?.pid;
  }

  output(): string {
    return this.child?.output() ?? '';
  }

  /** Also brings a stopped or killed node back, with its data and ports. */
  async start(): Promise<void> {
    const child = await spawnJava('kafka.Kafka', [this.configFile], this.java);
    this.child = child;
    await child.ready(() => child.output().includes('Kafka Server started'));
  }

  async stop(): Promise<void> {
    await this.child?.stop();
  }

  async kill(): Promise<void> {
    await this.child?.kill();
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.start();
  }
}

function clusterSettings(brokers: number): Properties {
  const replicas = Math.min(brokers, 3);
  return {
    'controller.listener.names': 'CONTROLLER',
    'inter.broker.listener.name': 'DIRECT',
    'listener.security.protocol.map': 'CLIENT:PLAINTEXT,DIRECT:PLAINTEXT,CONTROLLER:PLAINTEXT',
    'offsets.topic.replication.factor': replicas,
    'offsets.topic.num.partitions': 3,
    'transaction.state.log.replication.factor': replicas,
    'transaction.state.log.min.isr': 1,
    'transaction.state.log.num.partitions': 3,
    'share.coordinator.state.topic.replication.factor': replicas,
    'share.coordinator.state.topic.min.isr': 1,
    'group.initial.rebalance.delay.ms': 0,
    'group.min.session.timeout.ms': 1000,
    'broker.heartbeat.interval.ms': 500,
    'log.cleaner.dedupe.buffer.size': 8 * 1024 * 1024,
    'log.segment.delete.delay.ms': 1000,
  };
}

/** Starts a KRaft cluster on loopback. */
export async function startKafka(options: KafkaOptions = {}): Promise<Kafka> {
  const { brokers: count = 1, version: brokerVersion, advertise = (port: number) => port } = options;
  const directory = tempDirectory('kafka');
  const clusterId = randomBytes(16).toString('base64url');
  const controller = `${LOOPBACK}:${await freePort()}`;
  const combined = count === 1;
  const nodes: KafkaNode[] = [];
  const advertised: string[] = [];
  const direct: string[] = [];

  async function addNode(id: number, settings: Properties): Promise<void> {
    const file = join(directory.path, `${id}.properties`);
    await writeProperties(file, {
      ...clusterSettings(count),
      'node.id': id,
      'controller.quorum.voters': `${combined ? 1 : CONTROLLER_ID}@${controller}`,
      'log.dirs': join(directory.path, `${id}`),
      ...settings,
      ...options.settings,
    });
    if (settings['process.roles'] === 'broker') {
      // All that formatting gives a plain broker, without the seconds that a JVM takes to start.
      const identity = { version: 1, 'cluster.id': clusterId, 'node.id': id };
      await mkdir(join(directory.path, `${id}`));
      await writeProperties(join(directory.path, `${id}`, 'meta.properties'), identity);
    } else
      await runJava('kafka.tools.StorageTool', ['format', `--cluster-id=${clusterId}`, '--config', file], {
        brokerVersion,
      });
    nodes.push(new KafkaNode(id, file, { jvmFlags: options.jvmFlags, brokerVersion }));
  }

  async function stop(): Promise<void> {
    await Promise.all(nodes.map((node) => node.kill()));
    await directory.remove();
  }

  try {
    for (let id = 1; id <= count; id++) {
      const port = await freePort();
      const directAddress = `${LOOPBACK}:${await freePort()}`;
      const advertisedAddress = `${LOOPBACK}:${await advertise(port)}`;
      direct.push(directAddress);
      advertised.push(advertisedAddress);
      const listeners = `CLIENT://${LOOPBACK}:${port},DIRECT://${directAddress}`;
      await addNode(id, {
        'process.roles': combined ? 'broker,controller' : 'broker',
        listeners: combined ? `${listeners},CONTROLLER://${controller}` : listeners,
        'broker.rack': `rack-${id}`,
        'advertised.listeners': `CLIENT://${advertisedAddress},DIRECT://${directAddress}`,
      });
    }
    if (!combined) {
      await addNode(CONTROLLER_ID, { 'process.roles': 'controller', listeners: `CONTROLLER://${controller}` });
    }
    await Promise.all(nodes.map((node) => node.start()));
  } catch (error) {
    await stop();
    throw error;
  }
  return { bootstrap: advertised.join(','), directBootstrap: direct.join(','), brokers: nodes.slice(0, count), stop };
}
