import { RequestError } from '../../cluster/error-codes.js';
import { type LoggerLevel, parseLevel } from '../../support/logging.js';
import { asConfig, readJson } from '../bodies.js';
import { type Call, ok, type Reply, type RestContext, type Route, route } from '../route.js';

const levelView = ({ level, lastModified }: LoggerLevel) => ({ level, last_modified: lastModified });

async function setLevel({ param, query, body, signal }: Call, { logging, configs }: RestContext): Promise<Reply> {
  const namespace = param('logger');
  const text = asConfig(readJson(body)).level;
  if (typeof text !== 'string') throw new RequestError(400, "Desired 'level' parameter was not specified in request.");
  const level = parseLevel(text);
  if (!level) throw new RequestError(404, `invalid log level '${text}'.`);
  if (query.get('scope')?.toLowerCase() !== 'cluster') return ok(logging.setLevel(namespace, level));
  await configs.write([{ kind: 'logger', namespace, level: text }], signal);
  return { status: 204 };
}

export const loggerRoutes: readonly Route[] = [
  route('GET', '/admin/loggers', (_call, { logging }) =>
    ok(Object.fromEntries(logging.levels().map(([name, level]) => [name, levelView(level)]))),
  ),
  route('GET', '/admin/loggers/:logger', ({ param }, { logging }) => {
    const level = logging.level(param('logger'));
    if (!level) throw new RequestError(404, `Logger ${param('logger')} not found.`);
    return ok(levelView(level));
  }),
  route('PUT', '/admin/loggers/:logger', setLevel),
];
