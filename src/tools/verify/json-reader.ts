// Reads the keys and rows of JsonConverter's messages through templates. Whatever does not fit one, the caller decodes.
import type { Converter, Schema, Value } from '../../api/index.js';
import { textOf } from '../../support/value-text.js';
import { type ChangeMeaning, NULL_CELL, readValue, rolesOf } from './change.js';
import { Digest } from './digest.js';
import { type JsonSettings, JsonTemplate, load, MAX_MESSAGE_BYTES, type Slot } from './json-template.js';
import type { SpillKey } from './spill.js';

const MAX_TEMPLATES = 8;
/** Making a template costs more than decoding. So after one that failed or displaced another, this many messages get none. */
const MESSAGES_WITHOUT_TEMPLATE = 100;
const MAX_MEANINGS = 10_000;
/** As `JsonTemplate` counts it. An envelope's row is one level down. */
const [FLAT_DEPTH, ENVELOPE_DEPTH] = [1, 2];

export interface JsonFormat extends JsonSettings {
  readonly converter: Required<Converter>;
}

const digest = new Digest();

/** The templates of one topic's keys or values, with the one that fitted last in front. */
class Templates<Plan extends { readonly template: JsonTemplate }> {
  private readonly plans: Plan[] = [];
  private messagesToPass = 0;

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
      if (!plan.template.fitsLoaded()) continue;
      if (index > 0) plans.unshift(...plans.splice(index, 1));
      return plan;
    }
    return this.messagesToPass-- > 0 ? null : this.learn(message);
  }

  private learn(message: Uint8Array): Plan | null {
    const { plans } = this;
    const { schema, value } = this.format.converter.decode(this.topic, message);
    const plan = this.planOf(schema, value);
    const fits = plan?.template.fitsLoaded() ?? false;
    this.messagesToPass = fits && plans.length < MAX_TEMPLATES ? 0 : MESSAGES_WITHOUT_TEMPLATE;
    if (!plan || !fits) return null;
    if (plans.unshift(plan) > MAX_TEMPLATES) plans.pop();
    return plan;
  }
}

/** Spells some slots as `textOf` spells an object of them, or the one slot that has no name. */
class KeyText {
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
  private readonly templates: Templates<{ readonly template: JsonTemplate; readonly text: KeyText }>;

  constructor(format: JsonFormat, topic: string) {
    this.templates = new Templates(format, topic, (schema) => {
      const template = JsonTemplate.ofLoaded(schema, format, FLAT_DEPTH);
      return template && { template, text: new KeyText(template.slots) };
    });
  }

  /** False if the message must be decoded, as must one that stands for no key. */
  read(message: Uint8Array, key: SpillKey): boolean {
    const plan = this.templates.find(message);
    const first = plan?.template.slots[0];
    if (!plan || (first?.path.length === 0 && first.isNull)) return false;
    plan.text.write(key);
    return true;
  }
}

interface RowPlan {
  readonly template: JsonTemplate;
  /** One for each compared field, or null if the row lacks it. */
  readonly cells: readonly (Slot | null)[];
  /** Null unless the row has the fields of its table's key. */
  readonly key: KeyText | null;
  /** The slots that decide what a record means, and what it meant for each digest of theirs so far. */
  readonly telling: readonly Slot[];
  readonly meanings: Map<number, ChangeMeaning>;
  lastMeaning: ChangeMeaning | null;
}

/** The fields that are compared, and those of the table's key. */
export interface ReadFields {
  readonly topic: string;
  readonly fields: readonly string[];
  readonly keyFields: readonly string[];
}

export class JsonRowReader {
  private readonly templates: Templates<RowPlan>;

  constructor(
    private readonly format: JsonFormat,
    private readonly wanted: ReadFields,
  ) {
    this.templates = new Templates(format, wanted.topic, (schema, value) => this.planOf(schema, value));
  }

  /** Fills in the row's cells, and `key` from the row if one is given. Null if the message must be decoded. */
  read(message: Uint8Array, cells: Float64Array, key: SpillKey | null): ChangeMeaning | null {
    const plan = this.templates.find(message);
    if (!plan) return null;
    if (!plan.template.repeatsTail) plan.lastMeaning = this.meaningOf(plan, message);
    const meaning = plan.lastMeaning as ChangeMeaning;
    const hasRow = meaning.kind === 'snapshot' || meaning.kind === 'write';
    if (key) {
      if (!plan.key || !hasRow) return null;
      plan.key.write(key);
    }
    for (let at = 0; at < cells.length; at++) {
      const slot = plan.cells[at];
      if (hasRow && slot && !slot.isNull) cells[at] = slot.addTo(digest).finish();
      else cells[at] = NULL_CELL;
    }
    return meaning;
  }

  private meaningOf({ telling, meanings }: RowPlan, message: Uint8Array): ChangeMeaning {
    for (const slot of telling) slot.addTo(digest);
    const told = digest.finish();
    const known = meanings.get(told);
    if (known) return known;
    const { kind, table } = readValue(this.format.converter.decode(this.wanted.topic, message).value);
    if (meanings.size >= MAX_MEANINGS) meanings.clear();
    const meaning = { kind, table };
    meanings.set(told, meaning);
    return meaning;
  }

  private planOf(schema: Schema | null, value: Value): RowPlan | null {
    const isEnvelope = readValue(value).table !== undefined;
    const template = JsonTemplate.ofLoaded(schema, this.format, isEnvelope ? ENVELOPE_DEPTH : FLAT_DEPTH);
    const roles = template && rolesOf(template.slots, isEnvelope);
    if (!template || !roles) return null;
    const places = (slots: Iterable<Slot>): number[] => [...slots].map((slot) => template.slots.indexOf(slot));
    const afterRow = Math.max(-1, ...places(roles.row.values())) + 1;
    if (places(roles.telling).every((place) => place >= afterRow)) template.firstOfTail = afterRow;
    const { fields, keyFields } = this.wanted;
    const keySlots = keyFields.flatMap((name) => roles.row.get(name) ?? []);
    return {
      template,
      cells: fields.map((name) => roles.row.get(name) ?? null),
      key: keySlots.length > 0 && keySlots.length === keyFields.length ? new KeyText(keySlots) : null,
      telling: roles.telling,
      meanings: new Map(),
      lastMeaning: null,
    };
  }
}
