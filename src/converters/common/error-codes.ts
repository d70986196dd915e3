import type { DataError } from '../../api/index.js';
import { errorCatalog } from '../../support/error-codes.js';

export const converterError = errorCatalog({
  retry: {
    SCHEMA_REGISTRY_UNAVAILABLE: {
      meaning: 'The schema registry does not answer, or refuses the login.',
      remedy: "Check that the registry is running, and the converter's URL and credentials for it.",
    },
  },
  'bad-record': {
    UNREADABLE_MESSAGE: {
      meaning: "The converter cannot read the record's bytes. The message says what they look like.",
      remedy: 'Set the converter to the one that wrote the topic, or set errors.tolerance=all to skip the record.',
    },
    SCHEMA_MISMATCH: {
      meaning: 'A value does not fit its schema, such as a null in a required field.',
      remedy: 'Correct the producer, connector or transform that made the value.',
    },
    WRONG_CONVERTER_TYPE: {
      meaning: 'The converter cannot write a value of this type.',
      remedy: 'Use a converter that can write this type, or change the type with the Cast transform.',
    },
    CONVERTED_VALUE_TOO_LARGE: {
      meaning: 'The converted value is over 2 GB, which Kafka cannot hold.',
      remedy: 'Leave the largest fields out of the record.',
    },
    INVALID_JSON_SCHEMA: {
      meaning: 'The schema that comes with a JSON record is invalid.',
      remedy: "Correct the schema in the message's envelope, or in schema.content.",
    },
    UNSUPPORTED_AVRO_SCHEMA: {
      meaning: 'The Avro converter cannot handle the schema, for instance because it is recursive.',
      remedy: "Change the schema or the converter's settings as the message says.",
    },
    SCHEMA_REJECTED: {
      meaning: 'The schema registry refused the schema, or does not have it.',
      remedy: "Check the subject's schemas and its compatibility level in the registry.",
    },
  },
});

export const mismatchError = (message: string): DataError => converterError.SCHEMA_MISMATCH(message);
export const unsupportedSchema = (message: string): DataError => converterError.UNSUPPORTED_AVRO_SCHEMA(message);
