// A verification or a replay, which a worker runs in the background.
import type { ComponentChildren, JSX } from 'preact';
import type { OperationView } from '../../tools/operation.js';
import { runAction } from '../client/actions.js';
import { call, nullIfMissing } from '../client/api.js';
import { useCluster } from '../client/cluster.js';
import { count, dateAndTime } from '../client/format.js';
import { type Reading, usePolled } from '../client/use-reading.js';
import { Button, Card, Loaded, Notice } from '../widgets/controls.js';
import { Progress } from '../widgets/health.js';

export interface Operation<Request, Result> extends Reading<OperationView<Request, Result> | null> {
  readonly noun: string;
  readonly isRunning: boolean;
  start(body: Partial<Request>): Promise<boolean>;
  cancel(): Promise<boolean>;
}

export function useOperation<Request, Result>(path: string, noun: string): Operation<Request, Result> {
  const reading = usePolled(path, (signal) =>
    call<OperationView<Request, Result>>('GET', path, { signal }).catch(nullIfMissing),
  );
  const send = async (method: string, outcome: string, body?: object): Promise<string> => {
    await call(method, path, { body });
    reading.reload();
    return `${outcome} the ${noun}.`;
  };
  return {
    ...reading,
    noun,
    isRunning: reading.value?.state === 'running',
    start: (body) => runAction(`Starting the ${noun}`, () => send('POST', 'Started', body)),
    cancel: () => runAction(`Cancelling the ${noun}`, () => send('DELETE', 'Cancelled')),
  };
}

interface OperationCardProps<Request, Result> {
  readonly operation: Operation<Request, Result>;
  children(result: Result): ComponentChildren;
}

export function OperationCard<Request, Result>({
  operation,
  children,
}: OperationCardProps<Request, Result>): JSX.Element {
  const { mayChange } = useCluster();
  const view = ({ state, startedAt, progress, result, error }: OperationView<Request, Result>): JSX.Element => (
    <>
      <p class="soft">
        Started at {dateAndTime(startedAt)}, {state}.
      </p>
      {state === 'running' && (
        <>
          <Progress
            label={progress.step}
            done={progress.done}
            total={progress.total}
            text={
              progress.total === null ? count(progress.done) : `${count(progress.done)} of ${count(progress.total)}`
            }
          />
          {mayChange && <Button onPress={operation.cancel}>Cancel</Button>}
        </>
      )}
      {error && <Notice tone="bad">{error}</Notice>}
      {result && children(result)}
    </>
  );
  return (
    <Card title={`Latest ${operation.noun}`}>
      <Loaded reading={operation}>{(value) => (value ? view(value) : <p class="soft">There has been none.</p>)}</Loaded>
    </Card>
  );
}
