// Preloaded into workers by --broken, to show that the harness catches the two classic mistakes.
import { Producer } from '../../src/kafka/index.js';
import { AtLeastOnce } from '../../src/runtime/source/at-least-once.js';
import { ExactlyOnce } from '../../src/runtime/source/exactly-once.js';
import { TaskStorage } from '../../src/runtime/source/task-storage.js';

// At-least-once stores offsets without waiting for acknowledgements, which loses rows.
const { deliver } = AtLeastOnce.prototype;
const { acknowledged } = Producer.prototype;
AtLeastOnce.prototype.deliver = function (this: AtLeastOnce, ...args): Promise<void> {
  const { producer } = Reflect.get(this, 'options') as { producer: Producer };
  producer.acknowledged = async () => void acknowledged.call(producer).catch(() => {});
  return deliver.apply(this, args);
};

// Exactly-once stores offsets apart from the transaction, and some commits behind it, which repeats rows.
const COMMITS_BEHIND = 5;
const { store } = TaskStorage.prototype;
const delayed = new WeakMap<TaskStorage, Parameters<typeof store>[]>();
TaskStorage.prototype.addToTransaction = async function (this: TaskStorage, ...args): Promise<void> {
  const waiting = [...(delayed.get(this) ?? []), args];
  const due = waiting.length > COMMITS_BEHIND ? waiting.shift() : undefined;
  delayed.set(this, waiting);
  if (due) await store.apply(this, due);
};

// The source is told nothing, or its slot would pass those offsets and it would refuse to start.
const deliverOnce = ExactlyOnce.prototype.deliver;
ExactlyOnce.prototype.deliver = function (this: ExactlyOnce, ...args): Promise<void> {
  Object.assign(Reflect.get(this, 'options'), { onStored: () => {} });
  return deliverOnce.apply(this, args);
};
