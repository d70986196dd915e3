import assert from 'node:assert/strict';
import Ajv from 'ajv/dist/2020.js';

/**
 * Wraps a worker so that `expect` also checks each reply, and each request that succeeds, against the OpenAPI
 * description that the worker serves. `unseen()` lists the described successes that no reply has shown yet.
 */
export async function describedWorker(worker) {
  const document = await worker.expect(200, 'GET', '/penstock/openapi.json');
  const ajv = new Ajv({ allowUnionTypes: true });
  const assertFits = ({ content }, value, what) => {
    const schema = JSON.stringify({ ...content['application/json'].schema, $defs: document.components.schemas });
    const fits = ajv.compile(JSON.parse(schema.replaceAll('#/components/schemas/', '#/$defs/')));
    assert.ok(fits(value), `${what}: ${ajv.errorsText(fits.errors)} in ${JSON.stringify(value)}`);
  };
  const operations = Object.entries(document.paths).flatMap(([template, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({
      ...operation,
      line: `${method.toUpperCase()} ${template}`,
      pattern: new RegExp(`^${method.toUpperCase()} ${template.replace(/\{\w+\}/g, '[^/]+')}$`),
    })),
  );
  const seen = new Set();

  async function expect(status, method, target, body) {
    const [path, query] = target.split('?');
    const operation = operations.find(({ pattern }) => pattern.test(`${method} ${path}`));
    assert.ok(operation, `${method} ${path} is not described`);
    const { line, parameters, requestBody, responses } = operation;
    for (const name of new URLSearchParams(query).keys()) {
      assert.ok(
        parameters.some((parameter) => parameter.name === name),
        `${line} has no parameter ${name}`,
      );
    }
    const reply = await worker.call(method, target, body);
    assert.equal(reply.status, status, `${method} ${target}: ${reply.text}`);
    if (status < 300 && body !== undefined) assertFits(requestBody, body, `The request of ${line}`);
    const response = responses[status] ?? responses.default;
    const [mediaType = ''] = Object.keys(response.content ?? {});
    if (mediaType.startsWith('text/')) assert.equal(reply.headers['content-type'].split(';')[0], mediaType);
    else if (response.content) assertFits(response, reply.body, `The reply to ${line}`);
    else assert.equal(reply.text, '');
    seen.add(`${line} ${status}`);
    return reply.body;
  }

  const unseen = () =>
    operations
      .flatMap(({ line, responses }) =>
        Object.keys(responses).flatMap((status) => (status < 300 ? `${line} ${status}` : [])),
      )
      .filter((outcome) => !seen.has(outcome));
  return { ...worker, expect, operations, unseen };
}
