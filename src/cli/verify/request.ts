import { Cluster, isUrl } from '../check/cluster.js';
import { parseCommandLine } from '../command-line.js';
import { UsageError } from '../usage-error.js';

const OPTIONS = {
  json: { type: 'boolean' },
  topic: { type: 'string', multiple: true },
  wait: { type: 'string' },
} as const;

export interface Request {
  readonly name: string;
  /** Without it, the environment has the worker's settings. */
  readonly workerPath: string | undefined;
  /** Null for the worker's own listener. */
  readonly cluster: Cluster | null;
  readonly topics: readonly string[];
  readonly waitSeconds: number | null;
  readonly json: boolean;
}

export function parseRequest(args: readonly string[]): Request {
  const { values, positionals } = parseCommandLine(args, OPTIONS);
  const [url, ...otherUrls] = positionals.filter(isUrl);
  const [name, workerPath, ...others] = positionals.filter((text) => !isUrl(text));
  if (name === undefined) throw new UsageError('Name a connector.');
  if (others.length + otherUrls.length > 0) throw new UsageError('Name one connector, one file and one URL at most.');
  if (values.wait !== undefined && !/^\d{1,9}$/.test(values.wait)) {
    throw new UsageError(`--wait takes a whole number of seconds, not "${values.wait}".`);
  }
  return {
    name,
    workerPath,
    cluster: url === undefined ? null : new Cluster(url),
    topics: values.topic ?? [],
    waitSeconds: values.wait === undefined ? null : Number(values.wait),
    json: values.json === true,
  };
}
