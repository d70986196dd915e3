import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { TailPage } from '../../tools/tail/tail.js';
import { call, penstockPath } from '../client/api.js';
import { dateAndTime } from '../client/format.js';
import { useLoaded } from '../client/use-reading.js';
import { Button, Card, type Choice, Loaded, Select } from '../widgets/controls.js';
import { RecordView } from '../widgets/record.js';
import type { TabProps } from './tab.js';

const LIMIT = '10';

export function RecordsTab({ connector: { name, topics, dead_letter_topic: deadLetters } }: TabProps): JSX.Element {
  const [topic, setTopic] = useState('');
  const path = penstockPath(name, `/tail?${new URLSearchParams({ limit: LIMIT, ...(topic && { topic }) })}`);
  const latest = useLoaded(path, async (signal) => ({
    ...(await call<TailPage>('POST', path, { signal })),
    readAt: Date.now(),
  }));
  const choices = [...topics, ...(deadLetters ? [deadLetters] : [])].map((each): Choice => [each, each]);
  return (
    <Card title="Latest records">
      <div class="filters">
        <Select label="Topic" choices={[['', 'All'], ...choices]} value={topic} onInput={setTopic} />
        <Button isDisabled={latest.isLoading} onPress={latest.reload}>
          Refresh
        </Button>
      </div>
      <Loaded reading={latest}>
        {({ records, readAt }) => (
          <>
            <p class="soft">
              {records.length > 0 ? 'Newest first' : 'There are none'}, as of {dateAndTime(readAt)}.
            </p>
            {records.toReversed().map((record) => (
              <RecordView key={`${record.topic} ${record.partition} ${record.offset}`} record={record} />
            ))}
          </>
        )}
      </Loaded>
    </Card>
  );
}
