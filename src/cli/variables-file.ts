import { type Config, ConnectError } from '../api/index.js';
import { configFromEnvironment } from './environment-config.js';

/** The value is in double quotes, in single quotes or bare. Only quotes let it span lines or have a comment after it. */
const ASSIGNMENT =
  /^[^\S\n]*(?:export[ \t]+)?(\w+)[^\S\n]*=[^\S\n]*(?:(?:"((?:\\[\s\S]|[^"\\])*)"|'([^']*)')[ \t]*(?:#.*)?$|(.*))/gm;

/** Docker's `--env-file`, with the quotes that Compose allows. Node 20's `parseEnv` loses the line after one of blanks. */
export function configFromVariablesFile(text: string): Config {
  const assignments = [...text.replace(/\r\n?/g, '\n').matchAll(ASSIGNMENT)];
  const configOf = (cut: (bare: string) => string): Config =>
    configFromEnvironment(
      Object.fromEntries(
        assignments.map(([, name, double, single, bare = '']) => [name, double ?? single ?? cut(bare).trim()]),
      ),
    );
  const forDocker = configOf((bare) => bare);
  const forCompose = configOf((bare) => bare.replace(/\s#.*/, ''));
  const disputed = Object.keys(forDocker).find((key) => forDocker[key] !== forCompose[key]);
  if (disputed === undefined) return forDocker;
  throw new ConnectError(
    `the value of ${disputed} has a #, which starts a comment for Compose and not for Docker. ` +
      'Put the comment on a line of its own, or the value in quotes.',
  );
}
