import { type Config, type ConfigProblem, Settings, setting, splitList, type ValuesOf } from 'penstock/api';
import { invalidValue } from '#src/api/settings.js';
import { ORDER_COLUMNS, parseOrderColumns } from '#src/support/order-columns.js';
import { inGroup, patternList } from './parsers.js';

const snapshot = inGroup('Snapshot');

export const ORDER_MERGE = 'snapshot.scan.order.merge';
export const ORDER_TIMESTAMP = 'snapshot.scan.order.timestamp';
export const OVERRIDES = 'snapshot.select.statement.overrides';

const ORDER_KEY = /^(?:debezium\.)?(snapshot\.scan\.order\..*)$/s;

/** Flink's users put `debezium.` before every key. */
const flinkSpelling = (key: string): { aliases: string[] } => ({ aliases: [`debezium.${key}`] });

const orderColumns = (key: string, doc: string) =>
  setting.list(snapshot(doc, { default: '', importance: 'HIGH', ...flinkSpelling(key) })).map(parseOrderColumns);

const flag = (doc: string) => setting.boolean(snapshot(doc, { default: false }));

export const snapshotSettings = {
  'snapshot.mode': setting.choice(
    ['initial', 'initial_only', 'no_data', 'always', 'when_needed', 'configuration_based'],
    snapshot(
      'When existing rows are read: once (`initial`), once with no streaming (`initial_only`), never (`no_data`), ' +
        'at every start (`always`), once and whenever the slot is lost (`when_needed`), or as the ' +
        'snapshot.mode.configuration.based settings say (`configuration_based`).',
      { default: 'initial', importance: 'HIGH' },
    ),
  ),
  'snapshot.mode.configuration.based.snapshot.data': flag('With that mode, take a snapshot at every start.'),
  'snapshot.mode.configuration.based.start.stream': flag('With that mode, stream changes.'),
  'snapshot.mode.configuration.based.snapshot.on.data.error': flag(
    'With that mode, take a new snapshot when the slot has lost changes.',
  ),
  [ORDER_COLUMNS]: orderColumns(
    ORDER_COLUMNS,
    `Columns that every table is read in ascending order of, ties by primary key. ${ORDER_COLUMNS}.<schema>.<table> ` +
      'gives one table its own, or with an empty value none.',
  ),
  'snapshot.scan.order.nulls': setting.choice(
    ['last', 'first'],
    snapshot('Where NULLs in order columns go.', { default: 'last', ...flinkSpelling('snapshot.scan.order.nulls') }),
  ),
  [ORDER_MERGE]: setting.boolean(
    snapshot('Send the sorted tables as one stream, in order of their first order column, after the unsorted ones.', {
      default: false,
      ...flinkSpelling(ORDER_MERGE),
    }),
  ),
  [ORDER_TIMESTAMP]: setting.boolean(
    snapshot("Give a sorted table's snapshot records the time in their first order column as Kafka timestamp.", {
      default: false,
      ...flinkSpelling(ORDER_TIMESTAMP),
    }),
  ),
  'snapshot.include.collection.list': patternList(
    'Regexes of the captured schema.table names to snapshot. The others are only streamed.',
    'Snapshot',
  ),
  [OVERRIDES]: setting.list(
    snapshot(`Tables that are read by the SELECT in ${OVERRIDES}.<schema>.<table>.`, { default: '' }),
  ),
  'snapshot.max.threads': setting.int(
    snapshot('How many unsorted tables are read at once, each on a connection of its own.', { default: 1, min: 1 }),
  ),
  'snapshot.lock.timeout.ms': setting.int(
    snapshot("Longest wait for a table's ACCESS SHARE lock before the snapshot is tried again.", {
      default: 10_000,
      min: 0,
    }),
  ),
  'snapshot.delay.ms': setting.long(snapshot('Wait before a snapshot.', { default: 0, min: 0 })),
  'streaming.delay.ms': setting.long(snapshot('Wait between a snapshot and streaming.', { default: 0, min: 0 })),
};

/** What a snapshot mode comes to. */
interface SnapshotPolicy {
  readonly reads: 'never' | 'once' | 'always';
  readonly streams: boolean;
  /** Whether a slot that has lost changes leads to a new snapshot instead of a failure. */
  readonly snapshotsAfterGap: boolean;
}

export interface DerivedSnapshotSettings {
  readonly snapshotPolicy: SnapshotPolicy;
  /** The SELECT for each `schema.table` that has its own. */
  readonly selectOverrides: ReadonlyMap<string, string>;
  /** The order columns of each `schema.table` that has its own. */
  readonly tableOrders: ReadonlyMap<string, readonly string[]>;
  /** The names of the transforms that may change a record's topic. */
  readonly routingTransforms: readonly string[];
}

/** Whether a key, in either spelling, is one of Penstock's for the order of a snapshot. */
export function isOrderKey(key: string): boolean {
  return ORDER_KEY.test(key);
}

function orderKeys(config: Config): string[] {
  return [...new Set(Object.keys(config).flatMap((key) => ORDER_KEY.exec(key)?.[1] ?? []))];
}

const isTableOrderKey = (key: string): boolean => key.startsWith(`${ORDER_COLUMNS}.`);

function tableOrderSettings(config: Config) {
  const keys = orderKeys(config).filter(isTableOrderKey);
  return new Settings(Object.fromEntries(keys.map((key) => [key, orderColumns(key, "One table's order columns.")])));
}

function overriddenTables(config: Config): [table: string, select: string][] {
  const listed = snapshotSettings[OVERRIDES].parse(config[OVERRIDES] ?? '').filter(Boolean);
  return listed.map((name) => [name.replaceAll('"', ''), config[`${OVERRIDES}.${name}`]?.trim() ?? '']);
}

function unknownOrderKeys(config: Config): ConfigProblem[] {
  const known = Object.keys(snapshotSettings).filter(isOrderKey).join(', ');
  return orderKeys(config)
    .filter((key) => !(key in snapshotSettings) && !isTableOrderKey(key))
    .map((key) => ({ key, message: `Invalid configuration ${key}: there is no such setting. There are ${known}.` }));
}

function optionsWithoutColumns(config: Config): ConfigProblem[] {
  const text = (key: string): string => (config[key] ?? config[`debezium.${key}`] ?? '').trim();
  if (orderKeys(config).some((key) => key.startsWith(ORDER_COLUMNS) && text(key) !== '')) return [];
  return [ORDER_MERGE, ORDER_TIMESTAMP]
    .filter((key) => text(key).toLowerCase() === 'true')
    .map((key) => invalidValue(key, text(key), `No table is sorted. Set ${ORDER_COLUMNS}`));
}

/** The faults that no single declaration can see. */
export function snapshotSettingProblems(config: Config): ConfigProblem[] {
  const missingSelects = overriddenTables(config)
    .filter(([, select]) => select === '')
    .map(([table]) => invalidValue(OVERRIDES, table, `Put its SELECT in ${OVERRIDES}.${table}`));
  return [
    ...missingSelects,
    ...tableOrderSettings(config).check(config),
    ...unknownOrderKeys(config),
    ...optionsWithoutColumns(config),
  ];
}

type Values = ValuesOf<typeof snapshotSettings>;

function snapshotPolicyOf(values: Values): SnapshotPolicy {
  const policies: Record<Values['snapshot.mode'], SnapshotPolicy> = {
    initial: { reads: 'once', streams: true, snapshotsAfterGap: false },
    initial_only: { reads: 'once', streams: false, snapshotsAfterGap: false },
    no_data: { reads: 'never', streams: true, snapshotsAfterGap: false },
    always: { reads: 'always', streams: true, snapshotsAfterGap: true },
    when_needed: { reads: 'once', streams: true, snapshotsAfterGap: true },
    configuration_based: {
      reads: values['snapshot.mode.configuration.based.snapshot.data'] ? 'always' : 'never',
      streams: values['snapshot.mode.configuration.based.start.stream'],
      snapshotsAfterGap: values['snapshot.mode.configuration.based.snapshot.on.data.error'],
    },
  };
  return policies[values['snapshot.mode']];
}

/** A class from elsewhere, or one that is named without its package, may do anything. */
function mayRoute(config: Config, transform: string): boolean {
  const type = config[`transforms.${transform}.type`]?.trim() ?? '';
  if (config[`transforms.${transform}.route.by.field`]?.trim()) return true;
  return !/^(org\.apache\.kafka|io\.debezium|io\.confluent)\./.test(type) || /Router|ExtractTopic/.test(type);
}

export function deriveSnapshotSettings(config: Config, values: Values): DerivedSnapshotSettings {
  const orders = Object.entries(tableOrderSettings(config).read(config));
  return {
    snapshotPolicy: snapshotPolicyOf(values),
    selectOverrides: new Map(overriddenTables(config)),
    routingTransforms: splitList(config.transforms ?? '').filter((name) => name && mayRoute(config, name)),
    tableOrders: new Map(orders.map(([key, columns]) => [key.slice(ORDER_COLUMNS.length + 1), columns])),
  };
}
