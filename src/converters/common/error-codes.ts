import type { DataError } from '../../api/index.js';
import { errorCatalog } from '../../support/error-codes.js';

export const converterError = errorCatalog({
  retry: {
    SCHEMA_REGISTRY_UNAVAILABLE: "Check that the registry is running, and the converter's URL and credentials for it.",
  },
  'bad-record': {
    UNREADABLE_MESSAGE:
      'Set the converter to the one that wrote the topic, or set errors.tolerance=all to skip the record.',
    SCHEMA_MISMATCH: 'Correct the producer, connector or transform that gives a value which does not fit its schema.',
    WRONG_CONVERTER_TYPE: 'Use a converter that can write this type, or change the type with the Cast transform.',
    CONVERTED_VALUE_TOO_LARGE: 'Leave the largest fields out of the record.',
    INVALID_JSON_SCHEMA: "Correct the schema in the message's envelope, or in schema.content.",
    UNSUPPORTED_AVRO_SCHEMA: "Change the schema or the converter's settings as the message says.",
    SCHEMA_REJECTED: "Check the subject's schemas and its compatibility level in the registry.",
  },
});

export const mismatchError = (message: string): DataError => converterError.SCHEMA_MISMATCH(message);
export const unsupportedSchema = (message: string): DataError => converterError.UNSUPPORTED_AVRO_SCHEMA(message);
