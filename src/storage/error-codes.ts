import { errorCatalog } from '../support/error-codes.js';

export const storageError = errorCatalog({
  manual: {
    INTERNAL_TOPIC_UNFIT: {
      meaning: 'An internal topic is missing, is not compacted, or has the wrong number of partitions.',
      remedy: 'Create the topic with cleanup.policy=compact, and give the config topic one partition.',
      outcome: 'startup',
    },
    CONFIG_NOT_STORED: {
      meaning: 'The leader could not write to the config topic.',
      remedy: 'Repeat the request once the group has a leader that reaches Kafka.',
      outcome: 'request',
    },
    OFFSET_FILE_UNUSABLE: {
      meaning: 'A standalone worker cannot read or write its offsets file.',
      remedy: 'Restore the file, or point offset.storage.file.filename into a folder that the worker may write to.',
      outcome: 'startup',
    },
  },
  'bad-record': {
    INVALID_OFFSET_MAP: {
      meaning: 'A source partition or offset is not a flat JSON object.',
      remedy: 'Make each partition and offset a flat object of strings, booleans and 64-bit numbers.',
      outcome: 'request',
    },
  },
});
