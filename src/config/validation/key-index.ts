// Finds the known key that an unknown one was meant to be. The cost of a search does not grow with the number of keys.

/** A key with more mistyped words than this is taken for a different key. */
const MAX_TYPOS = 2;
/** No known word or prefix is longer than these limits, which keep a huge key from costing more than a plain one. */
const MAX_WORD_LENGTH = 40;
const MAX_PREFIX_WORDS = 8;
const WORD = /[\p{L}\p{N}\p{Cf}]+/gu;
/** Users often leave these last words off a key. */
const SUFFIX = /\.(list|ms)$/;

/** The key in lower case, without blanks and invisible characters. */
export function foldKey(key: string): string {
  return key
    .normalize('NFKC')
    .replace(/[\s\p{Cf}]/gu, '')
    .toLowerCase();
}

const wordsOf = (key: string): string[] => (key.match(WORD) ?? []).map(foldKey);
const inAnyOrder = (words: readonly string[]): string => [...words].sort().join('.');

/** Two words share a variant if a letter was added, dropped, replaced or moved, or if one is the other's plural. */
function variantsOf(word: string): string[] {
  if (word.length > MAX_WORD_LENGTH) return [word];
  const forms = new Set([word, word.replace(/ies$/, 'y').replace(/s$/, '')]);
  return [...forms]
    .flatMap((form) => [form, ...Array.from(form, (_, at) => form.slice(0, at) + form.slice(at + 1))])
    .filter(Boolean);
}

/** `group1` and `group2` are two names, and neither is a typo. */
const areNumbered = (a: string, b: string): boolean => /\d$/.test(a) && /\d$/.test(b);

interface TrieNode {
  readonly next: Map<string, TrieNode>;
  key?: string;
}

export class KeyIndex {
  private readonly root: TrieNode = { next: new Map() };
  /** Keys by their letters without separators, and by their sorted words. */
  private readonly byLetters = new Map<string, string>();
  private readonly byWords = new Map<string, string>();
  private readonly wordsByVariant = new Map<string, string[]>();
  private readonly vocabulary = new Set<string>();

  constructor(keys: Iterable<string>) {
    for (const key of keys) {
      const words = wordsOf(key);
      this.byLetters.set(words.join(''), key);
      this.byWords.set(inAnyOrder(words), key);
      this.addPath(words).key = key;
      if (SUFFIX.test(key)) this.addPath(words.slice(0, -1)).key ??= key;
    }
  }

  /** The key that this one resembles as a whole. */
  closest(key: string): string | undefined {
    const words = wordsOf(key);
    return this.match(words) ?? this.byWords.get(inAnyOrder(words));
  }

  /** The key that this one's first words resemble, and what follows them. */
  closestPrefix(key: string): { prefix: string; rest: string } | undefined {
    const head: string[] = [];
    for (const { 0: word, index } of key.matchAll(WORD)) {
      const prefix = this.match(head);
      if (prefix !== undefined) return { prefix, rest: key.slice(index) };
      if (head.push(foldKey(word)) > MAX_PREFIX_WORDS) break;
    }
    return undefined;
  }

  private addPath(words: readonly string[]): TrieNode {
    let node = this.root;
    for (const word of words) {
      const child = node.next.get(word) ?? { next: new Map() };
      node.next.set(word, child);
      node = child;
      this.addWord(word);
    }
    return node;
  }

  private addWord(word: string): void {
    if (this.vocabulary.has(word)) return;
    this.vocabulary.add(word);
    for (const variant of variantsOf(word)) {
      const words = this.wordsByVariant.get(variant) ?? [];
      words.push(word);
      this.wordsByVariant.set(variant, words);
    }
  }

  private match(words: readonly string[]): string | undefined {
    let key = this.byLetters.get(words.join(''));
    for (let typos = 1; key === undefined && typos <= MAX_TYPOS; typos++) key = this.walk(this.root, words, 0, typos);
    return key;
  }

  private walk(node: TrieNode, words: readonly string[], at: number, typos: number): string | undefined {
    const word = words[at];
    if (word === undefined) return node.key;
    const similar = typos > 0 ? variantsOf(word).flatMap((variant) => this.wordsByVariant.get(variant) ?? []) : [];
    for (const candidate of new Set([word, ...similar.filter((other) => !areNumbered(word, other))])) {
      const child = node.next.get(candidate);
      const key = child && this.walk(child, words, at + 1, candidate === word ? typos : typos - 1);
      if (key !== undefined) return key;
    }
    return undefined;
  }
}
