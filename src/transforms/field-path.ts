import { ConnectError } from '../api/index.js';

/** A name in backticks ends at the first unescaped backtick that comes before a dot or the end. */
const STEP = /^(?:`(.*?)(?<!\\)`|(?!`)([^.]*))(\.|$)/s;

/** The names along a path in the V2 syntax: `a.b`, or `` `a.b`.c `` where a name holds a dot. */
export function parseFieldPath(path: string): string[] {
  const step = STEP.exec(path);
  if (!step) throw new ConnectError('A backtick is never closed. The closing one must come before a dot or the end');
  const [text, quoted, plain = '', dot] = step;
  const name = quoted?.replaceAll('\\`.', '`.') ?? plain;
  return dot ? [name, ...parseFieldPath(path.slice(text.length))] : [name];
}
