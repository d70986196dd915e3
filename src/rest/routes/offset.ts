import { formatOffsetMap } from '../../storage/offset-codec.js';
import { readOffsets } from '../bodies.js';
import { ok, type Reply, type Route, route } from '../route.js';

function modified(verb: 'altered' | 'reset'): Reply {
  return ok({
    message:
      `The Connect framework-managed offsets for this connector have been ${verb} successfully. However, if this ` +
      `connector manages offsets externally, they will need to be manually ${verb} in the system that the connector uses.`,
  });
}

export const offsetRoutes: readonly Route[] = [
  route('GET', '/connectors/:name/offsets', async ({ param, signal }, { herder }) => {
    // JSON.stringify can write neither an int64 nor `1.0`.
    const entries = (await herder.offsets.read(param('name'), signal)).map(
      ({ partition, offset }) => `{"partition":${formatOffsetMap(partition)},"offset":${formatOffsetMap(offset)}}`,
    );
    return ok(Buffer.from(`{"offsets":[${entries.join(',')}]}`));
  }),
  route('PATCH', '/connectors/:name/offsets', async ({ param, body, signal }, { herder }) => {
    await herder.offsets.alter(param('name'), readOffsets(body), signal);
    return modified('altered');
  }),
  route('DELETE', '/connectors/:name/offsets', async ({ param, signal }, { herder }) => {
    await herder.offsets.reset(param('name'), signal);
    return modified('reset');
  }),
];
