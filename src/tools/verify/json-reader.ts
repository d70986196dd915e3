// Reads the keys and rows of JsonConverter's messages through templates. Whatever matches none, the caller decodes.
import type { Converter, Schema, Value } from '../../api/index.js';
import { textOf } from '../../support/value-text.js';
import { applyDeleteMark, type ChangeMetadata, groupSlots, NULL_CELL, readValue } from './change.js';
import type { ComparedTopic } from './compared-topic.js';
import { Digest } from './digest.js';
import { load, MAX_MESSAGE_BYTES, MAX_SUFFIX_BYTES } from './json-buffer.js';
import { type JsonSettings, JsonTemplate, type Slot } from './json-template.js';
import type { SpillKey } from './spill.js';

const MAX_TEMPLATES = 8;
/** Making a template costs more than decoding. So after one that failed or displaced another, this many messages get none. */
const MESSAGES_WITHOUT_TEMPLATE = 100;
const MAX_CACHED_BYTES = 64 * 1024 * 1024;
/** Upper estimates of what is cached. A template has its message's text as bytes, as words, and as names or a schema. */
const [BYTES_PER_MESSAGE_BYTE, BYTES_PER_SLOT, BYTES_PER_METADATA] = [5, 1024, 128];
/** As `JsonTemplate` counts it. An envelope's row is one level down. */
const [FLAT_DEPTH, ENVELOPE_DEPTH] = [1, 2];

/** Bounds the template caches of one verification together, by emptying them all when they are full. */
export class TemplateBudget {
  private readonly caches = new Set<{ clear(): void }>();
  private bytes = 0;

  /** Call it before adding to the cache. False if the caches had to be emptied. */
  reserve(cache: { clear(): void }, bytes: number): boolean {
    const fits = this.bytes + bytes <= MAX_CACHED_BYTES;
    if (!fits) {
      for (const each of this.caches) each.clear();
      this.caches.clear();
      this.bytes = 0;
    }
    this.caches.add(cache);
    this.bytes += bytes;
    return fits;
  }
}

export interface JsonFormat extends JsonSettings {
  readonly budget: TemplateBudget;
  readonly converter: Required<Converter>;
}

const digest = new Digest();

/** The templates of one topic's keys or values, with the one that matched last in front. */
class TemplateCache<Plan extends { readonly template: JsonTemplate }> {
  private readonly plans: Plan[] = [];
  private messagesToSkip = 0;

  constructor(
    private readonly format: JsonFormat,
    private readonly topic: string,
    private readonly planOf: (schema: Schema | null, value: Value) => Plan | null,
  ) {}

  /** Loads the message, and leaves its values in the plan's slots. */
  find(message: Uint8Array): Plan | null {
    if (message.length > MAX_MESSAGE_BYTES) return null;
    const { plans } = this;
    load(message);
    for (let index = 0; index < plans.length; index++) {
      const plan = plans[index] as Plan;
      if (!plan.template.matchesLoaded()) continue;
      if (index > 0) plans.unshift(...plans.splice(index, 1));
      return plan;
    }
    return this.messagesToSkip-- > 0 ? null : this.addTemplate(message);
  }

  clear(): void {
    this.plans.length = 0;
  }

  private addTemplate(message: Uint8Array): Plan | null {
    const { plans } = this;
    const { schema, value } = this.format.converter.decode(this.topic, message);
    const plan = this.planOf(schema, value);
    const matches = plan?.template.matchesLoaded() ?? false;
    this.messagesToSkip = matches && plans.length < MAX_TEMPLATES ? 0 : MESSAGES_WITHOUT_TEMPLATE;
    if (!plan || !matches) return null;
    const bytes =
      BYTES_PER_MESSAGE_BYTE * message.length + BYTES_PER_SLOT * plan.template.slots.length + MAX_SUFFIX_BYTES;
    if (!this.format.budget.reserve(this, bytes)) this.messagesToSkip = MESSAGES_WITHOUT_TEMPLATE;
    if (plans.unshift(plan) > MAX_TEMPLATES) plans.pop();
    return plan;
  }
}

/** Writes a key from slots as `textOf` would: an object with sorted members, or the bare value of a slot with no name. */
class KeyWriter {
  private readonly slots: readonly Slot[];
  /** One before each slot, and one after the last. */
  private readonly labels: readonly Buffer[];

  constructor(slots: readonly Slot[]) {
    const labelOf = ({ path }: Slot): string => `${textOf(path.at(-1) ?? null)}:`;
    this.slots = slots.toSorted((one, other) => (labelOf(one) < labelOf(other) ? -1 : 1));
    const labels = this.slots.map((slot, at) => `${at === 0 ? '{' : ','}${labelOf(slot)}`);
    this.labels = (slots[0]?.path.length === 0 ? ['', ''] : [...labels, '}']).map((label) => Buffer.from(label));
  }

  write(key: SpillKey): void {
    const { slots, labels } = this;
    key.clear();
    for (let at = 0; at < slots.length; at++) {
      key.addBytes(labels[at] as Buffer);
      (slots[at] as Slot).addToKey(key);
    }
    key.addBytes(labels[slots.length] as Buffer);
  }
}

export class JsonKeyReader {
  private readonly templates: TemplateCache<{ readonly template: JsonTemplate; readonly key: KeyWriter }>;

  constructor(format: JsonFormat, topic: string) {
    this.templates = new TemplateCache(format, topic, (schema) => {
      const template = JsonTemplate.ofLoaded(schema, format, FLAT_DEPTH);
      return template && { template, key: new KeyWriter(template.slots) };
    });
  }

  /** False if the message must be decoded, as must one that stands for no key. */
  read(message: Uint8Array, key: SpillKey): boolean {
    const plan = this.templates.find(message);
    const first = plan?.template.slots[0];
    if (!plan || (first?.path.length === 0 && first.isNull)) return false;
    plan.key.write(key);
    return true;
  }
}

interface RowPlan {
  readonly template: JsonTemplate;
  /** One for each compared field, or null if the row lacks it. */
  readonly cells: readonly (Slot | null)[];
  /** Null unless the row has the fields of its table's key. */
  readonly key: KeyWriter | null;
  /** The slots that decide a record's kind and table. A record is decoded only if their values are new. */
  readonly metadataSlots: readonly Slot[];
  readonly metadataByDigest: Map<number, ChangeMetadata>;
  lastMetadata: ChangeMetadata | null;
}

export class JsonRowReader {
  private readonly templates: TemplateCache<RowPlan>;

  constructor(
    private readonly format: JsonFormat,
    private readonly wanted: ComparedTopic,
  ) {
    this.templates = new TemplateCache(format, wanted.topic, (schema, value) => this.planOf(schema, value));
  }

  /** Fills in the row's cells, and `key` from the row if one is given. Null if the message must be decoded. */
  read(message: Uint8Array, cells: Float64Array, key: SpillKey | null): ChangeMetadata | null {
    const plan = this.templates.find(message);
    if (!plan) return null;
    if (!plan.template.repeatsSuffix) plan.lastMetadata = this.metadataOf(plan, message);
    const metadata = plan.lastMetadata as ChangeMetadata;
    const hasRow = metadata.kind === 'snapshot' || metadata.kind === 'write';
    if (key) {
      if (!plan.key || !hasRow) return null;
      plan.key.write(key);
    }
    for (let at = 0; at < cells.length; at++) {
      const slot = plan.cells[at];
      if (hasRow && slot && !slot.isNull) cells[at] = slot.addTo(digest).finish();
      else cells[at] = NULL_CELL;
    }
    return metadata;
  }

  private metadataOf({ metadataSlots, metadataByDigest }: RowPlan, message: Uint8Array): ChangeMetadata {
    for (const slot of metadataSlots) slot.addTo(digest);
    const slotsDigest = digest.finish();
    const known = metadataByDigest.get(slotsDigest);
    if (known) return known;
    const change = readValue(this.format.converter.decode(this.wanted.topic, message).value);
    const { kind, table } = this.wanted.hasDeletedColumn ? change : applyDeleteMark(change);
    this.format.budget.reserve(this.templates, BYTES_PER_METADATA + 2 * (table?.length ?? 0));
    const metadata = { kind, table };
    metadataByDigest.set(slotsDigest, metadata);
    return metadata;
  }

  private planOf(schema: Schema | null, value: Value): RowPlan | null {
    const isEnvelope = readValue(value).table !== undefined;
    const template = JsonTemplate.ofLoaded(schema, this.format, isEnvelope ? ENVELOPE_DEPTH : FLAT_DEPTH);
    const groups = template && groupSlots(template.slots, isEnvelope);
    if (!template || !groups) return null;
    const indexesOf = (slots: Iterable<Slot>): number[] => [...slots].map((slot) => template.slots.indexOf(slot));
    const afterRow = Math.max(-1, ...indexesOf(groups.row.values())) + 1;
    if (indexesOf(groups.metadata).every((index) => index >= afterRow)) template.firstSuffixSlot = afterRow;
    const { fields } = this.wanted;
    const keyFields = this.wanted.keyFieldsFor(groups.row) ?? [];
    const keySlots = keyFields.flatMap((name) => groups.row.get(name) ?? []);
    return {
      template,
      cells: fields.map((name) => groups.row.get(name) ?? null),
      key: keySlots.length > 0 && keySlots.length === keyFields.length ? new KeyWriter(keySlots) : null,
      metadataSlots: groups.metadata,
      metadataByDigest: new Map(),
      lastMetadata: null,
    };
  }
}
