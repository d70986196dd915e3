import assert from 'node:assert/strict';
import {
  type Config,
  type ConnectRecord,
  DataError,
  messageOf,
  type Schema,
  type Transformation,
  type TransformationPlugin,
  type Value,
} from '../api/index.js';
import { jsonConverter } from '../converters/json/converter.js';
import { silentLogger } from '../support/logger.js';
import { CHANGE_KINDS, changeEvent } from './change-events.js';
import type { Check } from './check.js';

export interface TransformFixture {
  readonly config: Config;
  /** Records that the transform is meant for, and must take. By default, an insert of `changeEvent`. */
  readonly records?: readonly ConnectRecord[];
}

interface Sample {
  readonly label: string;
  readonly record: ConnectRecord;
  /** Whether the transform may throw a `DataError`. */
  readonly mayRefuse: boolean;
}

/** Throws if a part of the record does not fit its schema. */
function encoded({ key, keySchema, value, valueSchema, headers, ...rest }: ConnectRecord): unknown {
  const converter = jsonConverter.create({}, 'value');
  const text = (schema: Schema | null, part: Value): string | null => {
    const bytes = converter.encoder(rest.topic, schema)(part);
    return bytes && Buffer.from(bytes).toString();
  };
  const parts = [text(keySchema, key), text(valueSchema, value)];
  return { ...rest, parts, headers: headers.map((header) => [header.key, text(header.schema, header.value)]) };
}

function samplesOf({ records = [changeEvent('insert', 1)] }: TransformFixture): Sample[] {
  const events = [true, false].flatMap((schemas) =>
    CHANGE_KINDS.map((kind) => ({
      label: `a change event (${kind}, ${schemas ? 'with' : 'without'} schemas)`,
      record: changeEvent(kind, 1, { topic: records[0]?.topic, schemas }),
      // Every delete is followed by a tombstone, so a transform that refuses one stops the task.
      mayRefuse: kind !== 'tombstone',
    })),
  );
  return [...records.map((record, index) => ({ label: `record ${index + 1}`, record, mayRefuse: false })), ...events];
}

/** Null if the record is dropped, or refused where that is allowed. */
function apply(transform: Transformation, { record, mayRefuse }: Sample): ConnectRecord | null {
  try {
    return transform(record);
  } catch (error) {
    if (mayRefuse && error instanceof DataError) return null;
    throw error;
  }
}

const SCENARIOS: Readonly<Record<string, (transform: Transformation, sample: Sample) => void>> = {
  'takes each kind of change event, or refuses it with a DataError': (transform, sample) => {
    const result = apply(transform, sample);
    assert.ok(result === null || typeof result?.topic === 'string', 'It must return a record or null, and no promise');
  },

  'gives values that fit their schemas': (transform, sample) => {
    const result = apply(transform, sample);
    if (result) encoded(result);
  },

  'leaves the record that it is given unchanged': (transform, sample) => {
    const before = encoded(sample.record);
    apply(transform, sample);
    assert.deepEqual(encoded(sample.record), before);
  },

  'builds each schema once': (transform, sample) => {
    const [first, second] = [apply(transform, sample), apply(transform, sample)];
    const isSame = first?.keySchema === second?.keySchema && first?.valueSchema === second?.valueSchema;
    assert.ok(isSame, 'Each new schema costs the converter a compilation. Keep them in a WeakMap by the old schema');
  },
};

/** What every transform must do. */
export function transformChecks(plugin: TransformationPlugin, newFixture: () => Promise<TransformFixture>): Check[] {
  return Object.entries(SCENARIOS).map(([name, scenario]) => ({
    name,
    async run() {
      const fixture = await newFixture();
      assert.deepEqual(plugin.settings.check(fixture.config), [], "The fixture's config is invalid");
      const transform = plugin.create(fixture.config, { log: silentLogger });
      for (const sample of samplesOf(fixture)) {
        try {
          scenario(transform, sample);
        } catch (cause) {
          throw new Error(`On ${sample.label}: ${messageOf(cause)}`, { cause });
        }
      }
    },
  }));
}
