import { errorCatalog } from '../../support/error-codes.js';

export const transformError = errorCatalog({
  manual: {
    TRANSFORM_FIELD_NOT_HIDDEN: 'Name the field as the record has it, at the top level, or use a predicate.',
  },
  'bad-record': {
    TRANSFORM_FIELD_MISSING:
      "Correct the field's name in the transform's config, or keep such records away from it with a predicate.",
    TRANSFORM_WRONG_TYPE:
      'Check the converter and the order of the transforms, or keep such records away with a predicate.',
    TRANSFORM_CANNOT_CONVERT: "Choose a type or a format that fits the field's values.",
    TRANSFORM_FIELD_NAME: 'Rename or exclude the field, so that each field of the result has a name of its own.',
    TRANSFORM_CANNOT_ROUTE: 'Give the record what the transform routes by, or route by something else.',
    TRANSFORM_DROPS_TRUNCATE: 'Keep the envelope, or set truncate.handling.mode=drop and remove the old rows yourself.',
    OUTBOX_EVENT_INVALID: 'Correct how the application writes the outbox table, or the settings of EventRouter.',
  },
});

export const wrongType = (message: string): Error => transformError.TRANSFORM_WRONG_TYPE(message);
export const missingField = (message: string): Error => transformError.TRANSFORM_FIELD_MISSING(message);
export const cannotConvert = (message: string): Error => transformError.TRANSFORM_CANNOT_CONVERT(message);
export const cannotRoute = (message: string): Error => transformError.TRANSFORM_CANNOT_ROUTE(message);
export const invalidEvent = (message: string): Error => transformError.OUTBOX_EVENT_INVALID(message);
