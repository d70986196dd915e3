import type { JSX } from 'preact';
import type { DeadLetterList, ReplayReport, ReplayRequest } from '../../tools/dead-letters/report.js';
import { connectorAddress } from '../client/address.js';
import { call, penstockPath } from '../client/api.js';
import { useCluster } from '../client/cluster.js';
import { count, counted, dateAndTime } from '../client/format.js';
import { useLoaded } from '../client/use-reading.js';
import { Button, Card, Loaded, Notice } from '../widgets/controls.js';
import { ConfirmedButton } from '../widgets/dialog.js';
import { OperationCard, useOperation } from './operation.js';
import type { TabProps } from './tab.js';

function Causes({ list, readAt }: { readonly list: DeadLetterList; readonly readAt: number }): JSX.Element {
  return (
    <>
      <p class="soft">
        {list.isPartial && 'At least '}
        {counted(list.count, 'record')} to deal with in {list.topic}, as of {dateAndTime(readAt)}.
      </p>
      <ul class="plain divided">
        {list.causes.map(({ topic, stage, message, count: letters, example }) => (
          <li key={`${topic} ${stage} ${message}`}>
            <b>{counted(letters, 'record')}</b> {topic && `of ${topic}`}
            <p>{message}</p>
            {example && (
              <small>
                At the stage {stage}. The latest is at offset {example.offset} of partition {example.partition}.
              </small>
            )}
          </li>
        ))}
      </ul>
    </>
  );
}

function DeadLetters({ name }: { readonly name: string }): JSX.Element {
  const path = penstockPath(name, '/dead-letters');
  const replay = useOperation<ReplayRequest, ReplayReport>(`${path}/replay`, 'replay');
  const letters = useLoaded(`${path} ${replay.value?.endedAt ?? ''}`, async (signal) => ({
    list: await call<DeadLetterList>('GET', path, { signal }),
    readAt: Date.now(),
  }));
  const isDisabled = replay.isRunning || !letters.value?.list.count;
  return (
    <div class="halves">
      <Card title="Dead letters by cause">
        <Loaded reading={letters}>{(value) => <Causes {...value} />}</Loaded>
        <div class="buttons">
          {useCluster().mayChange && (
            <>
              <Button kind="primary" isDisabled={isDisabled} onPress={() => replay.start({ discard: false })}>
                Replay
              </Button>
              <ConfirmedButton
                label="Discard"
                title="Discard these dead letters?"
                isDestructive
                isDisabled={isDisabled}
                onConfirm={() => replay.start({ discard: true })}
              >
                <p>They are never written to the destination, and are not offered again.</p>
              </ConfirmedButton>
            </>
          )}
          <Button isDisabled={letters.isLoading} onPress={letters.reload}>
            Refresh
          </Button>
        </div>
      </Card>
      <OperationCard operation={replay}>
        {({ applied, superseded, failed, discarded }) => (
          <Notice tone={failed > 0 ? 'warn' : 'good'}>
            {count(applied)} applied, {count(superseded)} left out for a newer change, {count(discarded)} discarded, and{' '}
            {count(failed)} failed again.
          </Notice>
        )}
      </OperationCard>
    </div>
  );
}

export function DeadLettersTab({ connector: { name, dead_letter_topic: topic } }: TabProps): JSX.Element {
  if (topic) return <DeadLetters name={name} />;
  return (
    <p class="card empty">
      This sink has no dead-letter topic. To give it one, set <code>errors.deadletterqueue.topic.name</code> and{' '}
      <code>errors.tolerance=all</code> in its <a href={connectorAddress(name, 'config')}>config</a>.
    </p>
  );
}
