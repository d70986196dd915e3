import { javaRegex } from '#src/java/index.js';

/** A name written out, in which only a dot has a meaning of its own. */
const PLAIN_PATTERN = /^(?:[\w.-]|\\\.)+$/;
/** In such a name a character is one unit, and `toLowerCase` does what Java's patterns do. */
const PRINTABLE_ASCII = /^[ -~]*$/;

export const isPlainPattern = (source: string): boolean => PLAIN_PATTERN.test(source);

/** A pattern that matches the name alone, and survives being an entry of a list. */
export const patternFor = (name: string): string =>
  name.replace(/[\\^$*+?()[\]{}|,\s]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);

const compile = (source: string): RegExp => javaRegex(source, { ignoreCase: true });

/** The plain patterns of one length that have their bare dots in the same places. */
interface Family {
  readonly wildcards: readonly number[];
  readonly indexes: Map<string, number>;
}

function withDotsAt(name: string, places: readonly number[]): string {
  return places.reduce((text, place) => `${text.slice(0, place)}.${text.slice(place + 1)}`, name);
}

/**
 * Java regexes that match a whole name in any case. Long lists are mostly plain names, which are looked up: trying
 * each of thousands on each of as many tables takes seconds.
 */
export class NameList {
  /** By length, and then by the places of the wildcards. */
  private readonly families = new Map<number, Map<string, Family>>();
  private readonly others: [index: number, pattern: RegExp][] = [];
  private all: RegExp[] | undefined;

  /** Throws for a pattern that is not valid. */
  constructor(readonly sources: readonly string[]) {
    for (const [index, source] of sources.entries()) {
      if (isPlainPattern(source)) this.addPlain(source, index);
      else this.others.push([index, compile(source)]);
    }
  }

  get length(): number {
    return this.sources.length;
  }

  /** The entries that spell out one name, in any alphabet, as opposed to those with a wildcard. */
  get literals(): string[] {
    return this.sources.filter((source) => !/[\\*+?([{|]/.test(source.replace(/\\(\W|u[\da-f]{4})/gi, '')));
  }

  matches(name: string): boolean {
    return this.indexOf(name) >= 0;
  }

  /** The index of the first pattern that matches, or -1. */
  indexOf(name: string): number {
    if (!PRINTABLE_ASCII.test(name)) {
      this.all ??= this.sources.map(compile);
      return this.all.findIndex((pattern) => pattern.test(name));
    }
    let first = this.length;
    for (const { wildcards, indexes } of this.families.get(name.length)?.values() ?? []) {
      first = Math.min(first, indexes.get(withDotsAt(name.toLowerCase(), wildcards)) ?? first);
    }
    const [index = first] = this.others.find(([index, pattern]) => index < first && pattern.test(name)) ?? [];
    return index < this.length ? index : -1;
  }

  private addPlain(source: string, index: number): void {
    const text = source.replaceAll('\\', '').toLowerCase();
    const wildcards = [...source.replaceAll('\\.', '_').matchAll(/\./g)].map((dot) => dot.index);
    const ofLength = this.families.get(text.length) ?? new Map<string, Family>();
    const family = ofLength.get(wildcards.join()) ?? { wildcards, indexes: new Map() };
    this.families.set(text.length, ofLength.set(wildcards.join(), family));
    if (!family.indexes.has(text)) family.indexes.set(text, index);
  }
}
