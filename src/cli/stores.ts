import { type Config, withPrefix } from '../api/index.js';
import type { Stores } from '../cluster/herder.js';
import type { KafkaClient } from '../kafka/index.js';
import { type DistributedSettings, standaloneSettings } from '../runtime/config/worker-settings.js';
import type { Logging } from '../runtime/logging.js';
import { ConfigStore } from '../storage/config-store.js';
import { FileLog } from '../storage/file-log.js';
import { OffsetStore } from '../storage/offset-store.js';
import { MemoryLog, type RecordLog } from '../storage/record-log.js';
import { StatusStore } from '../storage/status-store.js';
import { TopicLog } from '../storage/topic-log.js';

type StoreName = 'config' | 'offset' | 'status';

const LOGGER = 'penstock.storage';
/** The keys under `<store>.storage.` that are not configs of the topic. */
const NOT_TOPIC_CONFIGS = ['topic', 'partitions', 'replication.factor', 'file.filename'];

function storesOver(open: (store: StoreName) => RecordLog, logging: Logging): Stores {
  const log = logging.logger(LOGGER);
  return {
    configs: new ConfigStore(open('config'), log),
    offsets: new OffsetStore(open('offset'), log),
    statuses: new StatusStore(open('status'), log),
  };
}

export function standaloneStores(config: Config, logging: Logging): Stores {
  const path = standaloneSettings.read(config)['offset.storage.file.filename'];
  return storesOver((store) => (store === 'offset' ? new FileLog(path) : new MemoryLog()), logging);
}

export function topicStores(
  { client, settings }: { client: KafkaClient; settings: DistributedSettings },
  config: Config,
  logging: Logging,
  onFailure: (error: Error) => void,
): Stores {
  return storesOver((store) => {
    const nested = Object.entries(withPrefix(config, `${store}.storage.`));
    const topic = {
      setting: `${store}.storage.topic`,
      name: settings[`${store}.storage.topic`],
      partitions: store === 'config' ? 1 : settings[`${store}.storage.partitions`],
      replicationFactor: settings[`${store}.storage.replication.factor`],
      configs: Object.fromEntries(nested.filter(([key]) => !NOT_TOPIC_CONFIGS.includes(key))),
      singlePartition: store === 'config',
      createIfMissing: settings['internal.topics.automatic.creation.enable'],
    };
    return new TopicLog(client, topic, logging.logger(LOGGER), onFailure);
  }, logging);
}
