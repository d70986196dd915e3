import { commonError } from '#src/support/error-codes.js';

type JdbcSubprotocol = 'mysql' | 'mariadb' | 'postgresql';

export interface JdbcAddress {
  readonly host: string;
  readonly port: number;
}

export interface JdbcUrl {
  readonly driver: JdbcSubprotocol;
  /** In the order to try them. */
  readonly addresses: readonly JdbcAddress[];
  readonly database: string;
  /** By lower-case name. */
  readonly parameters: ReadonlyMap<string, string>;
}

// No message here quotes the URL, which may hold a password.
const FORM = 'Write it as jdbc:postgresql://host:port/database, jdbc:mysql://… or jdbc:mariadb://…';
export const KNOWN_URL_PREFIX =
  /^jdbc:(postgresql|mysql|mariadb):(?:(?:loadbalance|replication|sequential|failover|aurora):(?=\/\/))?/i;

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw commonError.INVALID_SETTING('It has a % that is not followed by two hex digits. Write a percent sign as %25');
  }
}

function address(host: string, port: string | undefined, driver: JdbcSubprotocol): JdbcAddress {
  const number = port === undefined ? (driver === 'postgresql' ? 5432 : 3306) : /^\d+$/.test(port) ? Number(port) : 0;
  if (number < 1 || number > 65_535) throw commonError.INVALID_SETTING('Its port is not a number from 1 to 65535');
  return { host: decode(host).replace(/^\[(.*)\]$/, '$1') || 'localhost', port: number };
}

/** One of `host:port`, `user:password@host:port`, `(host=h,port=p)` and `address=(host=h)(port=p)`. */
function parseHost(text: string, driver: JdbcSubprotocol, parameters: Map<string, string>): JdbcAddress {
  const at = text.lastIndexOf('@');
  if (at >= 0 && !/^(address=)?\(/.test(text)) {
    const [user = '', ...password] = text.slice(0, at).split(':');
    parameters.set('user', decode(user));
    if (password.length > 0) parameters.set('password', decode(password.join(':')));
    return parseHost(text.slice(at + 1), driver, parameters);
  }
  if (text.endsWith(')')) {
    const pairs = [...text.matchAll(/[(,]\s*(\w+)\s*=([^,)]*)/g)];
    const { host = '', port, ...others } = Object.fromEntries(pairs.map(([, key, value]) => [key, value?.trim()]));
    for (const [key, value] of Object.entries(others)) parameters.set(key.toLowerCase(), decode(String(value)));
    return address(host, port, driver);
  }
  const parts = /^(\[[^\]]*\]|[^:]*)(?::(.*))?$/s.exec(text);
  return address(parts?.[1] ?? '', parts?.[2], driver);
}

export function parseJdbcUrl(text: string): JdbcUrl {
  const prefix = KNOWN_URL_PREFIX.exec(text);
  if (!prefix)
    throw commonError.INVALID_SETTING(
      `Penstock connects to Postgres, MySQL and MariaDB only. For another database, put the Java connector's jars and the JDBC driver under plugin.path. ${FORM}`,
    );
  const driver = prefix[1]?.toLowerCase() as JdbcSubprotocol;
  const [location = '', ...query] = text.slice(prefix[0].length).split('?');
  const parameters = new Map<string, string>();
  for (const pair of query.join('?').split('&').filter(Boolean)) {
    const [key = '', ...value] = pair.split('=');
    const raw = value.join('=');
    // MariaDB's driver takes values as they are; the others decode them as a form's.
    parameters.set(key.toLowerCase(), driver === 'mariadb' ? raw : decode(raw.replaceAll('+', ' ')));
  }
  if (!location.startsWith('//') && driver !== 'postgresql') throw commonError.INVALID_SETTING(FORM);
  const [authority = '', ...path] = location.startsWith('//')
    ? location.slice(2).split('/')
    : ['', location.replace(/^\//, '')];
  const hosts = authority.match(/(?:\([^)]*\)|[^,])+/g) ?? [''];
  const addresses = hosts.map((host) => parseHost(host.trim(), driver, parameters));
  return { driver, addresses, database: decode(path.join('/')), parameters };
}
