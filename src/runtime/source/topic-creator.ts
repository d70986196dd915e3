import { type Config, ConnectError, type Logger, messageOf, sleep } from '../../api/index.js';
import { Admin, KafkaClient, KafkaError } from '../../kafka/index.js';
import type { TopicShape } from '../config/topic-creation-rules.js';

const RETRY_DELAY_MS = 2000;

/** Creates a source's topics as its `topic.creation.*` keys say. A topic that exists is left alone. */
export class TopicCreator {
  private readonly client: KafkaClient;

  constructor(
    adminConfig: Config,
    private readonly shapeOf: (topic: string) => TopicShape,
    private readonly log: Logger,
  ) {
    this.client = new KafkaClient(adminConfig, log);
  }

  async ensure(name: string, signal: AbortSignal): Promise<void> {
    const admin = new Admin(this.client);
    for (;;) {
      try {
        if ((await admin.partitionCount(name, signal)) !== null) return;
        if (await admin.createTopic({ name, ...this.shapeOf(name) }, signal))
          this.log.info(`Created the topic ${name}`);
        return;
      } catch (error) {
        signal.throwIfAborted();
        if (!(error instanceof KafkaError && error.retriable)) {
          throw new ConnectError(`${messageOf(error)} Check the connector's topic.creation.* keys.`, { cause: error });
        }
        this.log.warn(`Could not create the topic ${name} yet: ${messageOf(error)}`);
        await sleep(RETRY_DELAY_MS, signal);
      }
    }
  }

  close(): Promise<void> {
    return this.client.close();
  }
}
