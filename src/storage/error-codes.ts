import { errorCatalog } from '../support/error-codes.js';

export const storageError = errorCatalog({
  manual: {
    INTERNAL_TOPIC_UNFIT: 'Create the topic with cleanup.policy=compact, and give the config topic one partition.',
    CONFIG_NOT_STORED: 'Repeat the request once the group has a leader that reaches Kafka.',
    OFFSET_FILE_UNUSABLE:
      'Restore the file, or point offset.storage.file.filename into a folder that the worker may write to.',
  },
  'bad-record': {
    INVALID_OFFSET_MAP: 'Make each partition and offset a flat object of strings, booleans and 64-bit numbers.',
  },
});
