import { sleep } from '../../api/index.js';
import type { TailPage } from '../../tools/tail/tail.js';
import { connectorPath } from '../client/worker-api.js';
import { print, printJson, sampleLines } from '../terminal/output.js';
import { type ClientCommand, wholeNumber } from './client-command.js';
import { NEVER } from './health.js';

const DEFAULT_TAIL_RECORDS = 10;
const FOLLOW_INTERVAL_MS = 1000;

export const tail: ClientCommand = {
  help: `penstock tail [--follow] [--records N] [--topic TOPIC]... NAME

Shows the latest committed records of a connector's topics, read through the worker. Keys and values that are not
text are shown as JSON, if the connector's converter can read them.

  -f, --follow    Goes on showing new records until Ctrl-C
  -n, --records N How many to begin with: ${DEFAULT_TAIL_RECORDS} by default, and at most 100
  --topic TOPIC   Only this topic`,
  operands: [1, 1],
  options: {
    follow: { type: 'boolean', short: 'f' },
    records: { type: 'string', short: 'n' },
    topic: { type: 'string', multiple: true },
  },
  async run(invocation) {
    const { api, options, json } = invocation;
    const query = new URLSearchParams({ limit: String(wholeNumber(invocation, 'records', DEFAULT_TAIL_RECORDS)) });
    for (const topic of [options.topic ?? []].flat()) query.append('topic', String(topic));
    const path = `/penstock${connectorPath(invocation.operands[0] ?? '', `/tail?${query}`)}`;
    for (let request = {}; ; ) {
      const { records, cursor } = await api.json<TailPage>('POST', path, request);
      if (json) records.forEach(printJson);
      else for (const record of records) print(...sampleLines(record));
      if (!options.follow) return 0;
      request = { cursor };
      if (records.length === 0) await sleep(FOLLOW_INTERVAL_MS, NEVER);
    }
  },
};
