import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Rewind } from '../../rest/routes/offset.js';
import { indentJson } from '../../support/indent-json.js';
import { runAction } from '../client/actions.js';
import { call, callForText, connectorPath, penstockPath } from '../client/api.js';
import { useCluster } from '../client/cluster.js';
import { counted, dateAndTime, UNKNOWN } from '../client/format.js';
import { useLoaded } from '../client/use-reading.js';
import { Button, Card, type Choice, Code, Form, Loaded, Select, TextArea, TextField } from '../widgets/controls.js';
import { ConfirmedButton, Dialog } from '../widgets/dialog.js';
import { Pages } from '../widgets/pages.js';
import type { TabProps } from './tab.js';

const PAGE_SIZE = 10;
const TARGETS: readonly Choice[] = [
  ['time', 'A time'],
  ['earliest', 'The earliest records'],
  ['latest', 'The end, skipping all records'],
];

interface ChangeProps extends TabProps {
  onChanged(): void;
}

function Moves({ rewind: { time, partitions } }: { readonly rewind: Rewind }): JSX.Element {
  return (
    <>
      <p>
        The sink stops, and goes on from these offsets{time && `, those of ${dateAndTime(time)}`}. Records before them
        that it has not written are skipped, and records after them are written again.
      </p>
      <Pages items={partitions} size={PAGE_SIZE}>
        {(page) => (
          <table>
            <thead>
              <tr>
                <th>Partition</th>
                <th class="figure">From</th>
                <th class="figure">To</th>
                <th class="figure">End</th>
              </tr>
            </thead>
            <tbody>
              {page.map(({ topic, partition, from, to, end }) => (
                <tr key={`${topic}-${partition}`}>
                  <td>{`${topic}-${partition}`}</td>
                  <td class="figure">{from ?? UNKNOWN}</td>
                  <td class="figure">{to}</td>
                  <td class="figure">{end}</td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </Pages>
    </>
  );
}

function RewindDialog(props: { readonly name: string; readonly request: object; onChanged(): void; onClose(): void }) {
  const { name, request, onChanged, onClose } = props;
  const path = penstockPath(name, '/rewind');
  const plan = useLoaded(name, (signal) => call<Rewind>('POST', path, { body: { ...request, dryRun: true }, signal }));
  const rewind = (): Promise<boolean> =>
    runAction(`Rewinding ${name}`, async () => {
      // A time such as "90m ago" has moved since it was shown.
      const body = { ...request, ...(plan.value?.time && { to: plan.value.time }) };
      const { partitions } = await call<Rewind>('POST', path, { body });
      return `Moved the offsets of ${counted(partitions.length, 'partition')} of ${name}.`;
    }).finally(onChanged);
  return (
    <Dialog
      title={`Rewind ${name}?`}
      confirm="Rewind"
      isDestructive
      isDisabled={!plan.value}
      onConfirm={rewind}
      onClose={onClose}
    >
      <Loaded reading={plan}>{(value) => <Moves rewind={value} />}</Loaded>
    </Dialog>
  );
}

function RewindForm({ connector: { name, topics }, onChanged }: ChangeProps): JSX.Element {
  const [target, setTarget] = useState('time');
  const [time, setTime] = useState('');
  const [topic, setTopic] = useState('');
  const [isAsking, setAsking] = useState(false);
  const request = { to: target === 'time' ? time : target, topics: topic ? [topic] : [] };
  return (
    <Card title="Rewind">
      <Form onSubmit={() => setAsking(true)}>
        <Select label="Go to" choices={TARGETS} value={target} onInput={setTarget} />
        {target === 'time' && (
          <TextField label="Time" hint="Such as 90m ago, or 2026-03-01T14:30:00Z" value={time} onInput={setTime} />
        )}
        <Select
          label="Topic"
          choices={[['', 'All'], ...topics.map((each): Choice => [each, each])]}
          value={topic}
          onInput={setTopic}
        />
        <Button kind="primary">Show the new offsets</Button>
      </Form>
      {isAsking && <RewindDialog {...{ name, request, onChanged }} onClose={() => setAsking(false)} />}
    </Card>
  );
}

function OffsetsEditor({ connector: { name, type }, stored, onChanged }: ChangeProps & { readonly stored: string }) {
  const [text, setText] = useState(stored);
  const change = (title: string, method: string, body?: string): Promise<boolean> =>
    runAction(`${title} the offsets of ${name}`, async () => {
      await call(method, connectorPath(name, '/offsets'), { body });
      onChanged();
      return `Changed the offsets of ${name}. Resume it to go on from there.`;
    });
  return (
    <>
      <TextArea label="Offsets as JSON" rows={14} value={text} onInput={setText} />
      <div class="buttons">
        <ConfirmedButton
          label="Save"
          title="Save these offsets?"
          isDestructive
          isDisabled={text === stored}
          onConfirm={() => change('Saving', 'PATCH', text)}
        >
          <p>An earlier offset repeats records, and a later one skips them.</p>
        </ConfirmedButton>
        <ConfirmedButton
          label="Reset"
          title={`Remove all offsets of ${name}?`}
          isDestructive
          onConfirm={() => change('Resetting', 'DELETE')}
        >
          <p>
            {type === 'sink'
              ? 'It will read its topics from the start.'
              : 'It will start afresh, and may send everything again.'}
          </p>
        </ConfirmedButton>
      </div>
    </>
  );
}

export function OffsetsTab({ connector }: TabProps): JSX.Element {
  const { name, type, state } = connector;
  const { mayChange } = useCluster();
  const offsets = useLoaded(`${state} ${name}`, async (signal) => ({
    text: indentJson(await callForText('GET', connectorPath(name, '/offsets'), { signal })),
    readAt: Date.now(),
  }));
  const isEditable = mayChange && state === 'STOPPED';
  return (
    <div class="halves">
      <Card title="Stored offsets">
        <Loaded reading={offsets}>
          {({ text, readAt }) => (
            <>
              <p class="soft">
                As of {dateAndTime(readAt)}. {mayChange && !isEditable && 'Stop the connector to edit or reset them.'}
              </p>
              {isEditable ? (
                <OffsetsEditor key={text} connector={connector} stored={text} onChanged={offsets.reload} />
              ) : (
                <Code>{text}</Code>
              )}
            </>
          )}
        </Loaded>
        {!isEditable && <Button onPress={offsets.reload}>Refresh</Button>}
      </Card>
      {mayChange && type === 'sink' && <RewindForm connector={connector} onChanged={offsets.reload} />}
    </div>
  );
}
