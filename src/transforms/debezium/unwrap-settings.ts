import { type Logger, type ReadSettings, Settings, setting } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';

/** One item of `add.fields` or `add.headers`. */
export interface FieldReference {
  /** The envelope's member that holds the field, or null for the envelope itself. */
  readonly block: string | null;
  readonly field: string;
  /** Without the prefix. */
  readonly label: string;
}

export interface DeleteHandling {
  readonly deletes: 'drop' | 'null-with-schema' | 'tombstone' | 'rewrite';
  readonly keepTombstones: boolean;
}

const MODES = {
  drop: { deletes: 'drop', keepTombstones: false },
  tombstone: { deletes: 'null-with-schema', keepTombstones: false },
  rewrite: { deletes: 'rewrite', keepTombstones: false },
  'rewrite-with-tombstone': { deletes: 'rewrite', keepTombstones: true },
  'delete-to-tombstone': { deletes: 'tombstone', keepTombstones: false },
} as const satisfies Record<string, DeleteHandling>;

const MODE = 'delete.tombstone.handling.mode';

function usualBlock(field: string): string | null {
  if (['op', 'ts_ms', 'ts_us', 'ts_ns'].includes(field)) return null;
  return ['id', 'total_order', 'data_collection_order'].includes(field) ? 'transaction' : 'source';
}

function parseReferences(items: readonly string[]): FieldReference[] {
  return items.filter(Boolean).map((item) => {
    const [, block, field, alias] = /^(?:([^.:]+)\.)?([^.:]+)(?::([^:]+))?$/.exec(item) ?? [];
    if (field === undefined)
      throw commonError.INVALID_SETTING(`"${item}" is not of the form field, block.field or field:name`);
    return { block: block ?? usualBlock(field), field, label: alias ?? (block ? `${block}_${field}` : field) };
  });
}

const low = { importance: 'LOW' } as const;

export const unwrapSettings = new Settings({
  [MODE]: setting.choice(Object.keys(MODES) as (keyof typeof MODES)[], {
    default: 'tombstone',
    importance: 'MEDIUM',
    doc:
      'What a delete becomes: nothing (`drop`), a null that keeps its schema (`tombstone`), a real tombstone ' +
      '(`delete-to-tombstone`), or the old row with `__deleted` (`rewrite`). The tombstone that follows a delete is ' +
      'dropped, except by `rewrite-with-tombstone`.',
  }),
  'route.by.field': setting.string({
    ...low,
    default: '',
    doc: 'A string column whose value, unless blank, is the topic.',
  }),
  'add.fields.prefix': setting.string({ ...low, default: '__', doc: 'Goes before the name of each added field.' }),
  'add.fields': setting
    .list({
      ...low,
      default: '',
      doc: 'Fields of the envelope to add to the row, such as `op,source.ts_ms,lsn:position`.',
    })
    .map(parseReferences),
  'add.headers.prefix': setting.string({ ...low, default: '__', doc: 'Goes before the name of each added header.' }),
  'add.headers': setting
    .list({ ...low, default: '', doc: 'Fields of the envelope to add as headers, written as in `add.fields`.' })
    .map(parseReferences),
  'drop.fields.header.name': setting.string({
    ...low,
    default: null,
    doc: 'A header that lists fields to remove from its record.',
  }),
  'drop.fields.from.key': setting.boolean({ ...low, default: false, doc: 'Removes those fields from the key too.' }),
  'drop.fields.keep.schema.compatible': setting.boolean({
    ...low,
    default: true,
    doc: 'Removes only the optional ones of those fields.',
  }),
  'replace.null.with.default': setting.boolean({
    ...low,
    default: false,
    doc: "In the rewrite modes and when fields are dropped, reads a null column as its default. Debezium's default is true.",
  }),
  'delete.handling.mode': setting.choice(['drop', 'rewrite', 'none'], {
    ...low,
    default: null,
    doc: `The old setting for deletes, where \`none\` gives a null that keeps its schema. Prefer \`${MODE}\`.`,
  }),
  'drop.tombstones': setting.boolean({
    ...low,
    default: null,
    doc: `The old setting for tombstones. Prefer \`${MODE}\`.`,
  }),
  'truncate.handling.mode': setting.choice(['fail', 'drop'], {
    ...low,
    default: 'fail',
    doc: 'A truncate has no flat form. With `drop`, as in Debezium, the readers of the flat rows keep the old ones.',
  }),
});

export type UnwrapSettings = ReadSettings<typeof unwrapSettings>;

/** A config with either old setting, and without the new one, gets the old defaults too. */
export function deleteHandling(values: UnwrapSettings, modeIsGiven: boolean, log: Logger): DeleteHandling {
  const old = (['delete.handling.mode', 'drop.tombstones'] as const)
    .filter((key) => values[key] !== null)
    .join(' and ');
  if (old === '' || modeIsGiven) {
    if (old) log.warn(`ExtractNewRecordState follows ${MODE}, which overrides ${old}. Remove ${old}.`);
    return MODES[values[MODE]];
  }
  const deletes = values['delete.handling.mode'] ?? 'drop';
  const dropTombstones = values['drop.tombstones'] ?? true;
  log.warn(
    `ExtractNewRecordState was given ${old}, which Debezium now ignores. Penstock keeps the old meaning: ` +
      `delete.handling.mode=${deletes} and drop.tombstones=${dropTombstones}. Move to ${MODE}.`,
  );
  return { deletes: deletes === 'none' ? 'null-with-schema' : deletes, keepTombstones: !dropTombstones };
}
