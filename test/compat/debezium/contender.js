import assert from 'node:assert/strict';
import { eventually, uniqueName } from '../../support/servers.js';
import { POSTGRES_SOURCE, restClient } from '../../support/workers.js';
import { readTopics } from './topics.js';

/** The prefix of the logical messages that show how far a connector has got. They are left out of the comparison. */
export const MARKER = 'differential_marker';

const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';

/** Where Penstock's defaults differ, the JVM's are set for both connectors. */
function jvmDefaults(config) {
  const transforms = config.transforms?.split(',').map((alias) => `transforms.${alias.trim()}`) ?? [];
  const plugins = ['key.converter', 'value.converter', 'header.converter', ...transforms];
  return {
    'skipped.operations': 't',
    'publication.autocreate.mode': 'all_tables',
    'publish.via.partition.root': 'false',
    'unavailable.value.placeholder': '__debezium_unavailable_value',
    'money.fraction.digits': '2',
    'include.unknown.datatypes': 'false',
    'event.converting.failure.handling.mode': 'warn',
    'key.converter': JSON_CONVERTER,
    'value.converter': JSON_CONVERTER,
    'header.converter': 'org.apache.kafka.connect.storage.SimpleHeaderConverter',
    ...Object.fromEntries(plugins.map((plugin) => [`${plugin}.replace.null.with.default`, 'true'])),
  };
}

const appended = (list, item) => (list ? `${list},${item}` : item);

/** One of the two connectors of a scenario. */
export class Contender {
  hasFailed = false;

  constructor(kind, worker, database, config = {}, expectedFailure = undefined) {
    this.kind = kind;
    this.worker = worker;
    this.rest = restClient(worker.url);
    this.database = database;
    this.expectedFailure = expectedFailure;
    /** Also the name of its slot and its publication. */
    this.name = uniqueName(kind);
    this.path = `/connectors/${this.name}`;
    const prefixes = config['message.prefix.include.list'];
    this.config = {
      'connector.class': POSTGRES_SOURCE,
      ...database.config,
      'plugin.name': 'pgoutput',
      'topic.prefix': 'p',
      'slot.name': this.name,
      'publication.name': this.name,
      'poll.interval.ms': '20',
      ...jvmDefaults(config),
      ...config,
      ...(prefixes && { 'message.prefix.include.list': appended(prefixes, MARKER) }),
      // The topic prefix is part of the bytes, so the two share it, and are parted only by the last transform.
      transforms: appended(config.transforms, 'apart'),
      'transforms.apart.type': 'org.apache.kafka.connect.transforms.RegexRouter',
      'transforms.apart.regex': '(.+)',
      'transforms.apart.replacement': `${this.name}.$1`,
    };
  }

  get streams() {
    return this.config['snapshot.mode'] !== 'initial_only';
  }

  async start() {
    await eventually(() => this.rest.expect(201, 'PUT', `${this.path}/config`, this.config), { timeoutMs: 5000 });
    await this.awaitStreaming();
  }

  async stop() {
    await this.rest.expect(204, 'PUT', `${this.path}/stop`);
    await this.rest.awaitStates(this.name, 'STOPPED');
    await eventually(async () => assert.ok(!(await this.isStreaming()), `${this.name} still streams`));
  }

  async resume(changes) {
    Object.assign(this.config, changes);
    await eventually(() => this.rest.expect(200, 'PUT', `${this.path}/config`, this.config), { timeoutMs: 5000 });
    await this.rest.expect(202, 'PUT', `${this.path}/resume`);
    await this.awaitStreaming();
  }

  async remove() {
    await eventually(async () => assert.match(`${(await this.rest.call('DELETE', this.path)).status}`, /204|404/));
  }

  /** By topic, as the connector named them. */
  async records() {
    const isMarker = ({ key, value }) => `${key}${value}`.includes(MARKER);
    const topics = Object.entries(await readTopics(`${this.name}.`));
    const kept = topics.map(([topic, records]) => [topic, records.filter((record) => !isMarker(record))]);
    return Object.fromEntries(kept.filter(([, records]) => records.length > 0));
  }

  /** For a step that starts what the stream does not pace, such as an incremental snapshot. */
  awaitRecords(topic, count) {
    return this.until(`${count} records on ${topic}`, async () => (await this.records())[topic]?.length >= count);
  }

  /** An offset is stored only when all the records before it are in Kafka. */
  async awaitPosition(lsn) {
    if (!this.streams) return;
    await this.until(`position ${lsn}`, async () => BigInt(/"lsn":(\d+)/.exec(await this.offsets())?.[1] ?? 0) >= lsn);
  }

  awaitStreaming() {
    if (this.streams) return this.until('streaming', () => this.isStreaming());
    return this.until('the end of its snapshot', async () => {
      const offsets = await this.offsets();
      return offsets.includes('"lsn"') && !offsets.includes('"snapshot_completed":false');
    });
  }

  async offsets() {
    return (await this.rest.call('GET', `${this.path}/offsets`)).text;
  }

  async isStreaming() {
    const { rowCount } = await this.database.query(
      `SELECT FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
       WHERE slot_name = $1 AND state IN ('catchup', 'streaming')`,
      [this.config['slot.name']],
    );
    return rowCount > 0;
  }

  /** Ends early if the task fails. */
  async until(what, isReached) {
    const trace = await eventually(async () => {
      const { body } = await this.rest.call('GET', `${this.path}/status`);
      const failed = [body?.connector, ...(body?.tasks ?? [])].find((job) => job?.state === 'FAILED');
      if (failed) return failed.trace;
      if (await isReached()) return null;
      throw new Error(`${this.kind} did not reach ${what}. Its log ends:\n${this.worker.output().slice(-3000)}`);
    });
    if (trace === null) return;
    assert.ok(this.expectedFailure, `The task of ${this.kind} failed: ${trace}`);
    assert.match(trace, this.expectedFailure);
    this.hasFailed = true;
  }
}
