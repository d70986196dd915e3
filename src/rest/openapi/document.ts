import { STATUS_CODES } from 'node:http';
import { KAFKA_VERSION } from '../../support/versions.js';
import { ok, type Route } from '../route.js';
import { type OpenApiOperation, operations } from './operations.js';
import { integer, type JsonSchema, ref, schemas, text } from './schemas.js';

const PATH_PARAMETER = /:(\w+)/g;

const content = (schema: JsonSchema, mediaType = 'application/json') => ({ content: { [mediaType]: { schema } } });

function describe(path: string, { summary, query = {}, body, mediaType, replies }: OpenApiOperation): object {
  const inPath = [...path.matchAll(PATH_PARAMETER)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: name === 'task' ? integer : text,
  }));
  const inQuery = Object.entries(query).map(([name, schema]) => ({ name, in: 'query', schema }));
  const responses = Object.entries(replies).map(([status, schema]) => [
    status,
    { description: STATUS_CODES[status], ...(schema && content(schema, mediaType)) },
  ]);
  return {
    summary,
    parameters: [...inPath, ...inQuery],
    requestBody: body && { required: true, ...content(body) },
    responses: { ...Object.fromEntries(responses), default: { description: 'An error', ...content(ref('Error')) } },
  };
}

function openApiDocument(version: string): object {
  const paths: Record<string, object> = {};
  for (const [line, operation] of Object.entries(operations)) {
    const [method = '', path = ''] = line.split(' ');
    const template = path.replace(PATH_PARAMETER, '{$1}');
    paths[template] = { ...paths[template], [method.toLowerCase()]: describe(path, operation) };
  }
  const description = `The REST API of Kafka Connect ${KAFKA_VERSION}, and Penstock's own routes under /penstock.`;
  return { openapi: '3.1.0', info: { title: 'Penstock', version, description }, paths, components: { schemas } };
}

export const openApiRoute: Route = {
  method: 'GET',
  path: '/penstock/openapi.json',
  early: true,
  handle: (_call, { version }) => ok(openApiDocument(version)),
};
