import { messageOf } from '../../api/index.js';
import { commonError } from '../../support/error-codes.js';
import { readSecurityFile } from '../../support/tls/files.js';

export interface LoginModule {
  readonly className: string;
  readonly options: ReadonlyMap<string, string>;
}

const TOKEN =
  /\s+|\/\/.*|\/\*[\s\S]*?\*\/|(?<punctuation>[={};])|(?<quote>["'])(?<quoted>(?:\\.|(?!\k<quote>)[^\\\n])*)\k<quote>|(?<word>[^\s={};"'/]+)/y;
const FLAG = /^(required|requisite|sufficient|optional)$/i;
const ESCAPES: Readonly<Record<string, string>> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

function unescaped(text: string): string {
  return text.replace(/\\(?:([0-3][0-7]{2}|[0-7]{1,2})|(.))/g, (_all, octal: string | undefined, other: string) =>
    octal ? String.fromCharCode(Number.parseInt(octal, 8)) : (ESCAPES[other] ?? other),
  );
}

/** The tokens of a JAAS text. Errors give a position and never the text, which may be a password. */
class Tokens {
  private readonly tokens: { readonly text: string; readonly isPunctuation: boolean; readonly at: number }[] = [];
  private next = 0;

  constructor(source: string) {
    for (let at = 0; at < source.length; at = TOKEN.lastIndex) {
      TOKEN.lastIndex = at;
      const groups = TOKEN.exec(source)?.groups;
      if (!groups)
        throw commonError.INVALID_SETTING(`A quote is not closed, or a value needs quotes, at character ${at + 1}`);
      const text = groups.quoted === undefined ? (groups.punctuation ?? groups.word) : unescaped(groups.quoted);
      if (text !== undefined) this.tokens.push({ text, isPunctuation: groups.punctuation !== undefined, at });
    }
  }

  get atEnd(): boolean {
    return this.next === this.tokens.length;
  }

  skip(punctuation: string): boolean {
    const token = this.tokens[this.next];
    if (!token?.isPunctuation || token.text !== punctuation) return false;
    this.next++;
    return true;
  }

  expect(punctuation: string): void {
    if (!this.skip(punctuation)) throw this.missing(`"${punctuation}"`);
  }

  text(what: string, form = /^/): string {
    const token = this.tokens[this.next];
    if (!token || token.isPunctuation || !form.test(token.text)) throw this.missing(what);
    this.next++;
    return token.text;
  }

  missing(what: string): Error {
    const token = this.tokens[this.next];
    return commonError.INVALID_SETTING(`Expected ${what} at ${token ? `character ${token.at + 1}` : 'the end'}`);
  }
}

function readModule(tokens: Tokens): LoginModule {
  const className = tokens.text("a login module's class", /^[\w.$]+$/);
  tokens.text('a flag such as "required"', FLAG);
  const options = new Map<string, string>();
  while (!tokens.skip(';')) {
    const key = tokens.text('an option or ";"');
    tokens.expect('=');
    options.set(key, tokens.text('a value'));
  }
  return { className, options };
}

/** The value of `sasl.jaas.config`. */
export function parseLoginModule(text: string): LoginModule {
  const tokens = new Tokens(text);
  const module = readModule(tokens);
  if (!tokens.atEnd) throw tokens.missing('no second login module');
  return module;
}

/** A JAAS file's sections, by name. */
export function parseJaasFile(text: string): Map<string, LoginModule[]> {
  const tokens = new Tokens(text);
  const sections = new Map<string, LoginModule[]>();
  while (!tokens.atEnd) {
    const modules: LoginModule[] = [];
    sections.set(tokens.text("a section's name"), modules);
    tokens.expect('{');
    while (!tokens.skip('}')) modules.push(readModule(tokens));
    tokens.expect(';');
  }
  return sections;
}

/** Where Kafka's scripts and images take the JVM's flags from. A later one wins. */
const FLAG_VARIABLES = ['JAVA_TOOL_OPTIONS', 'KAFKA_OPTS', 'EXTRA_ARGS'];

export const JAAS_FILE_PROPERTY = 'java.security.auth.login.config';

/** What a JVM started in this environment would have for `-Dname=value`. */
export function systemProperty(name: string): string | undefined {
  const flags = FLAG_VARIABLES.flatMap((variable) => process.env[variable]?.split(/\s+/) ?? []);
  return flags.findLast((flag) => flag.startsWith(`-D${name}=`))?.slice(name.length + 3);
}

/** Null if no JAAS file is named, or it has no such section. */
export function moduleOfJaasFile(section: string): LoginModule | null {
  // A second "=" tells the JVM to read this file alone.
  const path = systemProperty(JAAS_FILE_PROPERTY)?.replace(/^=?(file:(\/\/)?)?/, '');
  if (!path) return null;
  const text = readSecurityFile(path, `-D${JAAS_FILE_PROPERTY}`).toString();
  try {
    const [module = null, ...others] = parseJaasFile(text).get(section) ?? [];
    if (others.length > 0) throw commonError.UNREADABLE_FILE(`Keep one login module in ${section}`);
    return module;
  } catch (error) {
    throw commonError.UNREADABLE_FILE(`Cannot use the JAAS file ${path}: ${messageOf(error)}.`);
  }
}
