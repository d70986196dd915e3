// A source and a sink that do what their records say, and write each call that they get into a journal.
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { ConnectError, DataError, RetriableError, Settings, schemas, sleep } from 'penstock/api';

const TEXT = schemas.primitive('string');
const linesOf = (file) => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : []);
const note = ({ journal }, line) => appendFileSync(journal, `${line}\n`);

async function startSink(config, context) {
  const seen = new Set();
  let assignment;
  let rejected = [];
  let [chosen, paused, mustFail] = [[], null, false];
  const obey = (record) => {
    const [command, argument] = record.value.split(' ');
    const { topic, partition, offset } = record.origin;
    const isFirst = !seen.has(offset);
    seen.add(offset);
    if (command === 'written') chosen = [{ topic, partition, offset: BigInt(argument), metadata: 'mine' }];
    else if (command === 'request') assignment.requestCommit();
    else if (command === 'unflushable') mustFail = isFirst;
    else if (command === 'seek' && isFirst) assignment.seek({ topic, partition, offset: BigInt(argument) });
    else if (command === 'busy' && isFirst) throw new RetriableError('Busy.', { retryAfterMs: 20 });
    else if (command === 'bad') rejected.push(record);
    else if (command === 'bad-copy') rejected.push({ ...record, origin: { topic, partition, offset } });
    else if (command === 'pause') {
      paused = { topic, partition };
      assignment.pause(paused);
    }
  };
  return {
    async open(given) {
      assignment = given;
      note(config, `open ${given.offsets.length}`);
    },
    async put(records) {
      for (const record of records) {
        note(config, `put ${record.value}`);
        obey(record);
      }
      if (!paused) return;
      assignment.timeout(20);
      if (!existsSync(config.gate)) return;
      note(config, 'resume');
      assignment.resume(paused);
      paused = null;
    },
    async preCommit(offsets) {
      note(config, `flush ${offsets.map(({ offset }) => offset).sort()}`);
      if (mustFail) {
        mustFail = false;
        throw new ConnectError('The flush failed.');
      }
      for (const record of rejected) context.reject(record, new DataError('Not this one.')).catch(() => {});
      rejected = [];
      return chosen;
    },
    close: async () => note(config, 'close'),
    stop: async () => note(config, 'stop'),
  };
}

async function startSource(config, context) {
  const partition = { script: 'lines', task: `${context.taskId}` };
  let line = Number((await context.storedOffset(partition))?.line ?? 0);
  return {
    wantsEmptyCommits: true,
    async poll() {
      const value = linesOf(config.script)[line];
      if (value === undefined) return sleep(20, context.signal).then(() => ({ records: [], offsets: [] }));
      const topic = value === 'dropped' ? 'dropped' : config.topic;
      const timestamp = value === 'invalid' ? -5 : 1000 + line;
      const contents = { keySchema: TEXT, key: value, valueSchema: TEXT, value, headers: [] };
      return {
        records: [{ topic, partition: null, timestamp, ...contents }],
        offsets: [{ partition, offset: { line: BigInt(++line) } }],
        endsTransaction: value === 'commit',
        abortsTransaction: value === 'abort',
      };
    },
    acknowledged(records, metadata) {
      for (const [index, { value }] of records.entries()) {
        const { partition, offset, timestamp, valueSize } = metadata[index] ?? {};
        note(config, `ack ${value} ${metadata[index] && `${partition}@${offset} ${timestamp} ${valueSize}`}`);
      }
    },
    committed: () => note(config, 'commit'),
    stop: async () => note(config, 'stop'),
  };
}

/** The last line of the file `plan` is the number of tasks, or `raise`. */
async function startInstance(config, context) {
  const wanted = () => linesOf(config.plan).at(-1) ?? '1';
  let last = wanted();
  note(config, 'connector start');
  const timer = setInterval(() => {
    if (wanted() === last) return;
    last = wanted();
    if (last === 'raise') context.raiseError(new ConnectError('The plan is gone.'));
    else context.requestReconfiguration();
  }, 20);
  return {
    taskConfigs: async () => Array(Number(last) || 1).fill(config),
    async stop() {
      clearInterval(timer);
      note(config, 'connector stop');
    },
  };
}

async function alterOffsets(config, offsets) {
  const values = offsets.map(({ offset }) => offset && Object.values(offset)[0]);
  if (values.includes(13n)) throw new ConnectError('Not 13.');
  note(config, `alter ${values.map(String)}`);
  return true;
}

const entry = (kind, className, connector) => ({
  kind,
  className,
  version: '1',
  load: async () => ({
    settings: new Settings({}),
    taskConfigs: async (config) => [config],
    alterOffsets,
    ...connector,
  }),
});

export const plugins = [
  entry('sink', 'probe.ProbeSink', { startTask: startSink }),
  entry('source', 'probe.ProbeSource', {
    startTask: startSource,
    startInstance,
    resumesExactly: async (config) => config.exact === 'true',
    definesTransactions: async (config) => config.exact === 'true',
  }),
];
