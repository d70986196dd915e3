import { type CharacterSet, patternOf, range, readClass, readEscape } from './regex-characters.js';
import { codeOf, RegexReader } from './regex-reader.js';

type QuantifierMode = 'greedy' | 'lazy' | 'possessive';

export type RegexNode =
  | { readonly kind: 'character' | 'assertion'; readonly pattern: string }
  | { readonly kind: 'sequence' | 'choice'; readonly items: readonly RegexNode[] }
  | { readonly kind: 'capture'; readonly group: number; readonly name: string | undefined; readonly body: RegexNode }
  | { readonly kind: 'look'; readonly opening: string; readonly body: RegexNode }
  | { readonly kind: 'atomic'; readonly body: RegexNode }
  | { readonly kind: 'reference'; readonly group: number }
  | RegexRepeat;

export interface RegexRepeat {
  readonly kind: 'repeat';
  readonly min: number;
  readonly max: number;
  readonly mode: QuantifierMode;
  readonly body: RegexNode;
}

const LINE_ENDS = '\\n\\r\\x85\\u2028\\u2029';
const NOT_INSIDE_CRLF = '(?!(?<=\\r)\\n)';
// Java 17 counts every letter and digit as part of a word, and the marks that follow one.
const AFTER_LETTER = '(?<=[\\p{L}\\p{Nd}]\\p{Mn}*)';
const WORD_BEFORE = `(?:${AFTER_LETTER}|(?<=_))`;
const WORD_AFTER = `(?:(?=[\\p{L}\\p{Nd}_])|(?=\\p{Mn})${AFTER_LETTER})`;
const WORD_BOUNDARY = `(?:${WORD_BEFORE}(?!${WORD_AFTER})|(?!${WORD_BEFORE})${WORD_AFTER})`;
const JAVA_INT_MAX = 2 ** 31 - 1;

const assertion = (pattern: string): RegexNode => ({ kind: 'assertion', pattern });
const character = (set: CharacterSet): RegexNode => ({ kind: 'character', pattern: patternOf(set) });

/** Parses Java's dialect. Flags are applied on the way, so the tree has none. */
export class RegexParser {
  readonly reader: RegexReader;
  readonly groupNames = new Map<string, number>();
  groupCount = 0;
  private flags: ReadonlySet<string>;

  constructor(source: string, ignoreCase: boolean) {
    this.reader = new RegexReader(source);
    this.flags = new Set(ignoreCase ? 'i' : '');
  }

  parse(): RegexNode {
    const tree = this.choice();
    if (!this.reader.atEnd) throw this.reader.invalid('a ) has no opening (');
    return tree;
  }

  private choice(): RegexNode {
    const first = this.sequence();
    const items = [first];
    while (this.reader.skip('|')) items.push(this.sequence());
    return items.length === 1 ? first : { kind: 'choice', items };
  }

  private sequence(): RegexNode {
    const { reader } = this;
    const items: RegexNode[] = [];
    while (!reader.atEnd && !reader.sees('|') && !reader.sees(')')) {
      const switches = reader.match(/^\(\?([a-zA-Z]*)(?:-([a-zA-Z]*))?\)/);
      if (switches) this.switchFlags(switches);
      else items.push(this.repeated(this.atom()));
    }
    return { kind: 'sequence', items };
  }

  private switchFlags([, on = '', off = '']: RegExpExecArray): void {
    const unknown = /[^idmsuxU]/.exec(on + off);
    if (unknown) throw this.reader.invalid(`${unknown[0]} is not a flag`);
    const unsupported = /[uxU]/.exec(on);
    if (unsupported) throw this.reader.unsupported(`the flag ${unsupported[0]}`);
    this.flags = new Set([...this.flags, ...on].filter((flag) => !off.includes(flag)));
  }

  private repeated(body: RegexNode): RegexNode {
    const bounds = this.bounds();
    if (!bounds) return body;
    let mode: QuantifierMode = 'greedy';
    if (this.reader.skip('?')) mode = 'lazy';
    else if (this.reader.skip('+')) mode = 'possessive';
    return { kind: 'repeat', min: bounds[0], max: bounds[1], mode, body };
  }

  private bounds(): [min: number, max: number] | null {
    const { reader } = this;
    if (reader.skip('?')) return [0, 1];
    if (reader.skip('*')) return [0, Infinity];
    if (reader.skip('+')) return [1, Infinity];
    if (!reader.sees('{')) return null;
    const counts = reader.match(/^\{(\d+)(?:,(\d*))?\}/);
    if (!counts) throw reader.invalid('a { must start a count such as {2,5}; write \\{ for the character');
    const min = Number(counts[1]);
    const max = counts[2] ? Number(counts[2]) : min;
    if (max < min || max > JAVA_INT_MAX) throw reader.invalid(`${counts[0]} is not a valid count`);
    return [min, counts[2] === '' ? Infinity : max];
  }

  private atom(): RegexNode {
    if (this.reader.match(/^\{\d+,?\d*\}/)) throw this.reader.unsupported('a count with nothing to repeat');
    const char = this.reader.next();
    switch (char) {
      case '(':
        return this.group();
      case '[':
        return character(readClass(this.reader, this.flags.has('i')));
      case '\\':
        return this.escape();
      case '.':
        return character({ pattern: `[^${this.flags.has('s') ? '' : this.lineEnds()}]` });
      case '^':
        return assertion(this.flags.has('m') ? `(?<![^${this.lineEnds()}])${this.notInsideLineEnd()}(?!$)` : '^');
      case '$':
        return this.flags.has('m')
          ? assertion(`(?![^${this.lineEnds()}])${this.notInsideLineEnd()}`)
          : this.lastLineEnd();
      case '*':
      case '+':
      case '?':
      case '{':
        throw this.reader.invalid(
          `a ${char} has nothing to repeat; write .* for any text, or \\${char} for the character`,
        );
      default:
        return this.literal(codeOf(char));
    }
  }

  private literal(code: number): RegexNode {
    return character(range(code, code, this.flags.has('i')));
  }

  private lineEnds(): string {
    return this.flags.has('d') ? '\\n' : LINE_ENDS;
  }

  private notInsideLineEnd(): string {
    return this.flags.has('d') ? '' : NOT_INSIDE_CRLF;
  }

  private lastLineEnd(): RegexNode {
    return assertion(this.flags.has('d') ? '(?=\\n?$)' : `(?=(?:\\r\\n|[${LINE_ENDS}])?$)${NOT_INSIDE_CRLF}`);
  }

  private escape(): RegexNode {
    const { reader } = this;
    if (reader.skip('A') || reader.skip('G')) return assertion('^');
    if (reader.skip('z')) return assertion('$');
    if (reader.skip('Z')) return this.lastLineEnd();
    if (reader.skip('b')) return assertion(WORD_BOUNDARY);
    if (reader.skip('B')) return assertion(`(?!${WORD_BOUNDARY})`);
    const reference = reader.match(/^(?:([1-9]\d*)|k<([^>]*)>)/);
    if (reference) {
      const group = reference[2] === undefined ? Number(reference[1]) : this.groupNames.get(reference[2]);
      if (group === undefined) throw reader.invalid(`there is no group named ${reference[2]} before its use`);
      if (this.flags.has('i')) throw reader.unsupported('a back reference that ignores case');
      return { kind: 'reference', group };
    }
    const escaped = readEscape(reader, this.flags.has('i'));
    return typeof escaped === 'number' ? this.literal(escaped) : character(escaped);
  }

  private group(): RegexNode {
    const outerFlags = this.flags;
    const node = this.groupContent();
    if (!this.reader.skip(')')) throw this.reader.invalid('a ( is never closed');
    this.flags = outerFlags;
    return node;
  }

  private groupContent(): RegexNode {
    const { reader } = this;
    if (!reader.sees('?')) return this.capture(undefined);
    if (reader.skip('?>')) return { kind: 'atomic', body: this.choice() };
    const look = reader.match(/^\?<?[=!]/);
    if (look) return { kind: 'look', opening: `(${look[0]}`, body: this.choice() };
    const named = reader.match(/^\?<([a-zA-Z][a-zA-Z\d]*)>/);
    if (named) return this.capture(named[1]);
    const switches = reader.match(/^\?([a-zA-Z]*)(?:-([a-zA-Z]*))?:/);
    if (!switches) throw reader.invalid('(? starts no known kind of group; a name may hold only letters and digits');
    this.switchFlags(switches);
    return this.choice();
  }

  private capture(name: string | undefined): RegexNode {
    const group = ++this.groupCount;
    if (name !== undefined) {
      if (this.groupNames.has(name)) throw this.reader.invalid(`two groups are named ${name}`);
      this.groupNames.set(name, group);
    }
    return { kind: 'capture', group, name, body: this.choice() };
  }
}
