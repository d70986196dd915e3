import type { ConnectError } from '../api/errors.js';
import { javaError } from './error-codes.js';

/** A cursor over the code points of a Java pattern, in which `\Q...\E` has become ordinary escapes. */
export class RegexReader {
  private readonly text: string;
  private position = 0;

  constructor(private readonly source: string) {
    this.text = source.replace(/\\Q(.*?)(?:\\E|$)|\\./gsu, (whole, quoted: string | undefined) =>
      quoted === undefined ? whole : quoted.replace(/./gsu, (char) => `\\x{${codeOf(char).toString(16)}}`),
    );
  }

  get atEnd(): boolean {
    return this.position >= this.text.length;
  }

  sees(prefix: string): boolean {
    return this.text.startsWith(prefix, this.position);
  }

  skip(prefix: string): boolean {
    const found = this.sees(prefix);
    if (found) this.position += prefix.length;
    return found;
  }

  /** `pattern` must be anchored with `^`. */
  match(pattern: RegExp): RegExpExecArray | null {
    const found = pattern.exec(this.text.slice(this.position));
    if (found) this.position += found[0].length;
    return found;
  }

  next(): string {
    const found = this.match(/^./su);
    if (!found) throw this.invalid('it ends too early');
    return found[0];
  }

  invalid(reason: string): ConnectError {
    return javaError.INVALID_REGEX(`"${this.source}" is not a valid regular expression: ${reason}`);
  }

  unsupported(construct: string): ConnectError {
    return javaError.INVALID_REGEX(
      `The regular expression "${this.source}" uses ${construct}, which Penstock cannot match as Java does. ` +
        'Write it another way',
    );
  }
}

export function codeOf(char: string): number {
  return char.codePointAt(0) ?? 0;
}
