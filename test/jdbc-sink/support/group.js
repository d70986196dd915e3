import assert from 'node:assert/strict';
import { uniqueName } from '../../support/servers.js';
import { DEBEZIUM, startSink } from './sink.js';

const nameOf = ({ topic, partition }) => `${topic}-${partition}`;

/**
 * A consumer group over topics in memory, whose tasks write to a real database. A test decides which task reads which
 * partition next, and so can have any order of events that Kafka would allow.
 */
export function newGroup(t, db, partitionCounts, settings = {}, className = DEBEZIUM) {
  const consumerGroup = uniqueName('group');
  const all = Object.entries(partitionCounts).flatMap(([topic, count]) =>
    Array.from({ length: count }, (_, partition) => ({ topic, partition })),
  );
  const logs = new Map(all.map((one) => [nameOf(one), []]));
  const committed = new Map();
  const owners = new Map();

  async function join(partitions = all, more = {}) {
    const context = { partitionCount: async (topic) => partitionCounts[topic] };
    const sink = await startSink(t, db, className, { 'tasks.max': '2', ...settings, ...more }, context);
    const offsets = partitions.map((one) => ({
      ...one,
      ...(committed.get(nameOf(one)) ?? { offset: 0n, isReset: true }),
    }));
    const positions = new Map(offsets.map((one) => [nameOf(one), one.offset]));
    const held = new Map();
    const sought = new Set();
    let tags = [];
    const member = { ...sink, held, believesItOwns: false };
    for (const one of partitions) owners.set(nameOf(one), member);
    const isMember = () => partitions.every((one) => owners.get(nameOf(one)) === member);

    member.commit = async (given = tags) => {
      assert.ok(isMember(), 'Kafka refuses the commit');
      tags = given;
      for (const [index, one] of partitions.entries()) {
        committed.set(nameOf(one), { offset: positions.get(nameOf(one)), tag: tags[index] });
      }
    };
    const seek = (position) => {
      positions.set(nameOf(position), position.offset);
      sought.add(nameOf(position));
    };
    await sink.task.open({
      consumerGroup,
      offsets,
      toleratesErrors: false,
      isOwned: () => member.believesItOwns || isMember(),
      commit: member.commit,
      seek,
      hold(position, error) {
        seek(position);
        held.set(nameOf(position), error);
        return true;
      },
      logBounds: async (topic) =>
        all
          .filter((one) => one.topic === topic)
          .map((one) => ({ start: 0n, end: BigInt(logs.get(nameOf(one)).length) })),
      flushDeadLetters: async () => {},
    });

    /** One `put`, of up to `count` records from each of those partitions. Resolves to whether any has moved. */
    member.read = async (from = partitions, count = 1000) => {
      const before = [...positions.values()].join();
      const shares = from.map((one) => {
        const start = Number(positions.get(nameOf(one)));
        const records = logs.get(nameOf(one)).slice(start, start + count);
        held.delete(nameOf(one));
        return { records, end: { ...one, offset: BigInt(start + records.length) } };
      });
      sought.clear();
      await sink.task.put(
        shares.flatMap(({ records }) => records),
        shares.map(({ end }) => end),
      );
      for (const { end } of shares) if (!sought.has(nameOf(end))) positions.set(nameOf(end), end.offset);
      return before !== [...positions.values()].join();
    };
    member.drain = async () => {
      while (await member.read());
    };
    /** Runs the SQL that the held partitions ask for, and reads on. */
    member.mend = async () => {
      const script = [...new Set([...held.values()].map(({ sql }) => sql))].join('\n');
      for (const sql of script.split(/;(?:\n|$)/).filter((each) => each.trim())) await db.rows(sql);
      await member.drain();
    };
    return member;
  }

  return {
    partitions: all,
    join,
    append(records, partition = 0) {
      for (const record of [records].flat()) {
        const log = logs.get(nameOf({ topic: record.topic, partition }));
        log.push({ ...record, origin: { topic: record.topic, partition, offset: BigInt(log.length) } });
      }
    },
    /** As the offsets API or a JVM task commits one. */
    deleteOffsets: () => committed.clear(),
    setOffset: (partition, offset) => committed.set(nameOf(partition), { offset }),
  };
}
