import { type RegexNode, RegexParser, type RegexRepeat } from './regex-parser.js';

export interface JavaPattern {
  /** As `matches()`. */
  readonly whole: RegExp;
  /** As `lookingAt()`. */
  readonly start: RegExp;
  readonly groupCount: number;
  readonly groupNames: ReadonlyMap<string, number>;
  /** Groups that may capture other text than in Java, such as an optional one inside a repetition. 0 is all of `start`. */
  readonly unreliableGroups: ReadonlySet<number>;
}

/** Matches the whole string, as Java's `matches()` does. Throws rather than match differently. */
export function javaRegex(source: string, options: { ignoreCase?: boolean } = {}): RegExp {
  return javaPattern(source, options).whole;
}

/** `javaRegex`, with what a reader of its groups needs to know. */
export function javaPattern(source: string, options: { ignoreCase?: boolean } = {}): JavaPattern {
  const parser = new RegexParser(source, options.ignoreCase ?? false);
  const tree = parser.parse();
  const unreliable = unreliableGroups(tree);
  const pattern = new RegexWriter(parser, unreliable).write(tree, []);
  return {
    whole: new RegExp(`^${pattern}$`, 'u'),
    start: new RegExp(`^${pattern}`, 'u'),
    groupCount: parser.groupCount,
    groupNames: parser.groupNames,
    unreliableGroups: unreliable,
  };
}

/** Splits as Debezium does: at every comma that has no backslash before it, even inside braces or brackets. */
export function splitRegexList(text: string): string[] {
  return (text.match(/(?:\\.?|[^,\\])+/gs) ?? [])
    .map((item) => item.replaceAll('\\,', ',').trim())
    .filter((item) => item !== '');
}

class RegexWriter {
  private groupsWritten = 0;
  private atomicsWritten = 0;

  constructor(
    private readonly parser: RegexParser,
    private readonly unreliable: ReadonlySet<number>,
  ) {}

  /** `captured` are the groups that are sure to have matched before the node. */
  write(node: RegexNode, captured: readonly number[]): string {
    switch (node.kind) {
      case 'character':
      case 'assertion':
        return node.pattern;
      case 'sequence':
        return this.sequence(node.items, captured);
      case 'choice':
        return `(?:${node.items.map((item) => this.write(item, captured)).join('|')})`;
      case 'capture':
        this.groupsWritten++;
        return `(${node.name ? `?<${node.name}>` : ''}${this.write(node.body, captured)})`;
      case 'look':
        if (node.opening.includes('<')) this.checkLookbehind(node.body);
        return `${node.opening}${this.write(node.body, captured)})`;
      case 'atomic':
        return this.atomic(node.body, captured);
      case 'repeat':
        return this.repeat(node, captured);
      case 'reference':
        // A reference to a group that took no part fails in Java, and matches nothing in JavaScript.
        if (!captured.includes(node.group) || this.unreliable.has(node.group)) {
          throw this.parser.reader.unsupported('a back reference to a group that may not have matched');
        }
        return `(?:\\${node.group})`;
    }
  }

  private sequence(items: readonly RegexNode[], before: readonly number[]): string {
    const captured = [...before];
    let pattern = '';
    for (const item of items) {
      pattern += this.write(item, captured);
      captured.push(...certainGroups(item));
    }
    return pattern;
  }

  private repeat(node: RegexRepeat, captured: readonly number[]): string {
    const { min, max, mode, body } = node;
    if (min > 1 && canBeEmpty(body) && descendants(body).some(isConditional)) {
      throw this.parser.reader.unsupported('a counted repetition of something that may match nothing');
    }
    const count = `{${min},${max === Infinity ? '' : max}}`;
    if (mode !== 'possessive') return `(?:${this.write(body, captured)})${count}${mode === 'lazy' ? '?' : ''}`;
    if (body.kind !== 'character') {
      return this.atomic({ ...node, mode: 'greedy', body: { kind: 'atomic', body } }, captured);
    }
    const untilNoMoreMatch = `${body.pattern}${count}(?!${body.pattern})`;
    return max === Infinity
      ? untilNoMoreMatch
      : `(?:(?=${body.pattern}{${max}})${body.pattern}{${max}}|(?!${body.pattern}{${max}})${untilNoMoreMatch})`;
  }

  /** A lookahead is atomic, and a reference consumes what it found. That takes a group, which must come last. */
  private atomic(body: RegexNode, captured: readonly number[]): string {
    if (this.groupsWritten < this.parser.groupCount) {
      throw this.parser.reader.unsupported('an atomic or possessive group before or around a capturing group');
    }
    if (descendants(body).some((inner) => inner.kind === 'repeat' && canBeEmpty(inner.body))) {
      throw this.parser.reader.unsupported('an atomic or possessive repetition of something that may match nothing');
    }
    const name = `atomic_${this.atomicsWritten++}`;
    return `(?=(?<${name}>${this.write(body, captured)}))\\k<${name}>`;
  }

  /** JavaScript matches a lookbehind from right to left, which gives the same result only for simple ones. */
  private checkLookbehind(body: RegexNode): void {
    const isSimple = (node: RegexNode): boolean =>
      node.kind === 'repeat'
        ? node.max !== Infinity && node.mode !== 'possessive' && node.body.kind === 'character'
        : node.kind !== 'atomic' && node.kind !== 'reference';
    if (groupsIn(body).length > 0 || !descendants(body).every(isSimple)) {
      throw this.parser.reader.unsupported('a lookbehind with groups or without a plain maximum length');
    }
  }
}

/** Java ends a repetition at its first empty round, which matters if a round can be empty in some places only. */
function isConditional(node: RegexNode): boolean {
  if (node.kind === 'repeat') return node.mode === 'possessive';
  return ['assertion', 'look', 'atomic', 'reference'].includes(node.kind);
}

/** The node and everything in it. */
export function descendants(node: RegexNode): RegexNode[] {
  if ('items' in node) return [node, ...node.items.flatMap(descendants)];
  return 'body' in node ? [node, ...descendants(node.body)] : [node];
}

function groupsIn(node: RegexNode): number[] {
  return descendants(node).flatMap((inner) => (inner.kind === 'capture' ? [inner.group] : []));
}

function canBeEmpty(node: RegexNode): boolean {
  switch (node.kind) {
    case 'character':
      return false;
    case 'sequence':
      return node.items.every(canBeEmpty);
    case 'choice':
      return node.items.some(canBeEmpty);
    case 'repeat':
      return node.min === 0 || canBeEmpty(node.body);
    case 'capture':
    case 'atomic':
      return canBeEmpty(node.body);
    default:
      return true;
  }
}

/** The groups that have captured whenever the node has matched. */
function certainGroups(node: RegexNode): number[] {
  switch (node.kind) {
    case 'capture':
      return [node.group, ...certainGroups(node.body)];
    case 'sequence':
      return node.items.flatMap(certainGroups);
    case 'repeat':
      return node.min > 0 ? certainGroups(node.body) : [];
    default:
      return [];
  }
}

/**
 * The groups whose text may differ from Java's although the match is the same. Java keeps what an earlier round of
 * a repetition or an abandoned lookahead captured, and lets a last round match nothing; JavaScript does neither.
 */
export function unreliableGroups(tree: RegexNode): Set<number> {
  const groups = descendants(tree).flatMap((node) => {
    if (node.kind === 'look') return groupsIn(node);
    if (node.kind !== 'repeat') return [];
    // Whether such a round is tried first also decides what is left for the groups around it.
    if (canBeEmpty(node.body) && prefersEmpty(node.body)) return [0, ...groupsIn(tree)];
    if (node.max <= 1) return [];
    const outermost = node.body.kind === 'capture' && !canBeEmpty(node.body) ? node.body.group : null;
    return groupsIn(node).filter((group) => group !== outermost);
  });
  return new Set(groups);
}

function prefersEmpty(node: RegexNode): boolean {
  return descendants(node).some(
    (inner) =>
      (inner.kind === 'repeat' && inner.mode === 'lazy') ||
      (inner.kind === 'choice' && inner.items.slice(0, -1).some(canBeEmpty)),
  );
}
