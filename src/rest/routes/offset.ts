import { formatOffsetMap } from '../../storage/offset-codec.js';
import { readOffsets } from '../bodies.js';
import { ok, type Reply, type Route, route } from '../route.js';

function modified(verb: 'altered' | 'reset', isComplete: boolean): Reply {
  if (isComplete) return ok({ message: `The offsets for this connector have been ${verb} successfully` });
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
    return modified('altered', await herder.offsets.alter(param('name'), readOffsets(body), signal));
  }),
  route('DELETE', '/connectors/:name/offsets', async ({ param, signal }, { herder }) => {
    return modified('reset', await herder.offsets.reset(param('name'), signal));
  }),
];
