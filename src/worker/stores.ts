import type { Config } from '../api/index.js';
import type { Stores } from '../cluster/context.js';
import { internalTopic } from '../config/effective/storage-topics.js';
import { type DistributedSettings, standaloneSettings, workerSettings } from '../config/settings/worker-settings.js';
import type { KafkaClient } from '../kafka/index.js';
import { ConfigStore } from '../storage/config-store.js';
import { FencedWriter } from '../storage/fenced-writer.js';
import { FileLog } from '../storage/file-log.js';
import { OffsetStore } from '../storage/offset-store.js';
import { MemoryLog } from '../storage/record-log.js';
import { StatusStore } from '../storage/status-store.js';
import { TopicLog } from '../storage/topic-log.js';
import type { Logging } from '../support/logging.js';

const LOGGER = 'penstock.storage';

export function standaloneStores(config: Config, logging: Logging): Stores {
  const log = logging.logger(LOGGER);
  return {
    configs: new ConfigStore(new MemoryLog(), log),
    offsets: new OffsetStore(new FileLog(standaloneSettings.read(config)['offset.storage.file.filename']), log),
    statuses: new StatusStore(new MemoryLog(), log),
  };
}

export function topicStores(
  { client, settings }: { client: KafkaClient; settings: DistributedSettings },
  config: Config,
  logging: Logging,
  onFailure: (error: Error) => void,
): Stores {
  const log = logging.logger(LOGGER);
  const open = (store: 'config' | 'offset' | 'status'): TopicLog =>
    new TopicLog(client, internalTopic(config, store), log, onFailure);
  const leaderWriter =
    workerSettings.read(config)['exactly.once.source.support'] === 'disabled'
      ? null
      : new FencedWriter(client, settings['config.storage.topic'], `connect-cluster-${settings['group.id']}`, log);
  return {
    configs: new ConfigStore(open('config'), log, leaderWriter),
    offsets: new OffsetStore(open('offset'), log),
    statuses: new StatusStore(open('status'), log),
  };
}
