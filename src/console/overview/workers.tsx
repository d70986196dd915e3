import type { JSX } from 'preact';
import { connectorAddress } from '../client/address.js';
import { useCluster } from '../client/cluster.js';
import { counted } from '../client/format.js';
import { Card } from '../widgets/controls.js';
import { Badge, taskWord } from '../widgets/health.js';
import { Pages } from '../widgets/pages.js';

const PAGE_SIZE = 24;

export function WorkersPage(): JSX.Element {
  const { workers, connectors } = useCluster();
  const allTasks = connectors.flatMap(({ name, tasks }) => tasks.map((task) => ({ name, task })));
  return (
    <>
      <h1>Workers</h1>
      {workers.map(({ worker_id: id, leader, reachable }) => {
        const tasks = allTasks.filter(({ task }) => task.worker_id === id);
        return (
          <Card key={id} title={id}>
            <p>
              <Badge>{reachable ? 'running' : 'unreachable'}</Badge> {leader && 'The leader, with '}
              {counted(tasks.length, 'task')}
            </p>
            <Pages items={tasks} size={PAGE_SIZE}>
              {(page) => (
                <ul class="plain columns">
                  {page.map(({ name, task }) => (
                    <li key={`${name}-${task.id}`}>
                      <a href={connectorAddress(name)}>{`${name}-${task.id}`}</a> <Badge>{taskWord(task)}</Badge>
                    </li>
                  ))}
                </ul>
              )}
            </Pages>
          </Card>
        );
      })}
    </>
  );
}
