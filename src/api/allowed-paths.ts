import { lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import { withCode } from './error-codes.js';
import { type ConfigProblem, ConnectError, messageOf } from './errors.js';

function orNull<T>(attempt: () => T): T | null {
  try {
    return attempt();
  } catch {
    return null;
  }
}

/** A file that does not exist yet is judged by its directory. Null for a link that leads nowhere. */
function withLinksFollowed(path: string): string | null {
  const real = orNull(() => realpathSync.native(path));
  if (real !== null) return real;
  // Another task may have created the file since, so only a link counts here.
  if (dirname(path) === path || orNull(() => lstatSync(path))?.isSymbolicLink()) return null;
  const directory = withLinksFollowed(dirname(path));
  return directory && basename(path) !== '..' ? join(directory, basename(path)) : null;
}

/** The folders and files that connectors may name. Null allows every path. */
export interface PathRules {
  readonly roots: readonly string[] | null;
  /** For the files whose content a connector sends or writes. */
  readonly dataRoots: readonly string[] | null;
}

/** A standalone worker's connectors come from its own command line, and a distributed worker's from the network. */
export function pathRulesOf(allowed: readonly string[] | null, isDistributed: boolean): PathRules {
  return { roots: allowed, dataRoots: allowed ?? (isDistributed ? [] : null) };
}

const RULES_KEY = 'penstock.file.allowed.paths';

/** Confines this thread, and the threads and child processes that it starts. Each thread has its own `process.env`. */
export function confineThread(rules: PathRules): void {
  setEnvironmentData(RULES_KEY, rules);
  if (rules.roots) process.env.PENSTOCK_FILE_ALLOWED_PATHS = rules.roots.join();
}

/** A worker confines each plugin thread. Elsewhere every path is allowed. */
function threadRules(): PathRules {
  const inherited = process.env.PENSTOCK_FILE_ALLOWED_PATHS?.split(',') ?? null;
  return (getEnvironmentData(RULES_KEY) as PathRules | undefined) ?? pathRulesOf(inherited, false);
}

export function isWithin(root: string, path: string): boolean {
  const route = relative(root, path);
  return route.split(sep)[0] !== '..' && !isAbsolute(route);
}

/** Takes a path from a connector's config, and gives the one to open. Throws if the worker does not allow it. */
export function allowedPath(path: string, roots = threadRules().roots): string {
  if (roots === null) return path;
  const [real, ...realRoots] = [path, ...roots].map(withLinksFollowed);
  if (real && realRoots.some((root) => root && isWithin(root, real))) return real;
  const remedy =
    roots.length > 0 ? '. Name a file within them' : ", which is not set. Set it to the file's folder on every worker";
  throw new ConnectError(
    `${path} is outside the worker's penstock.file.allowed.paths${remedy}.`,
    withCode('PATH_NOT_ALLOWED'),
  );
}

/** The same check for validation, where `key` is the setting that names the path. */
export function pathProblems(key: string, path: string | undefined, roots = threadRules().roots): ConfigProblem[] {
  try {
    if (path?.trim()) allowedPath(path.trim(), roots);
    return [];
  } catch (error) {
    return [{ key, message: `${key}: ${messageOf(error)}` }];
  }
}

export const allowedDataPath = (path: string): string => allowedPath(path, threadRules().dataRoots);

export const dataPathProblems = (key: string, path: string | undefined, rules = threadRules()): ConfigProblem[] =>
  pathProblems(key, path, rules.dataRoots);
