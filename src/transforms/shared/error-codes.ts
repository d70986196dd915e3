import { errorCatalog } from '../../support/error-codes.js';

export const transformError = errorCatalog({
  manual: {
    TRANSFORM_FIELD_NOT_HIDDEN: {
      meaning:
        'A field to mask or remove is nested, or spelled differently in the record, so it would have been sent in clear.',
      remedy: 'Name the field as the record has it, at the top level, or use a predicate.',
    },
  },
  'bad-record': {
    TRANSFORM_FIELD_MISSING: {
      meaning: 'The record lacks a field that the transform needs.',
      remedy: "Correct the field's name in the transform's config, or keep such records away from it with a predicate.",
    },
    TRANSFORM_WRONG_TYPE: {
      meaning: 'The transform was given a value of a type that it cannot take.',
      remedy: 'Check the converter and the order of the transforms, or keep such records away with a predicate.',
    },
    TRANSFORM_CANNOT_CONVERT: {
      meaning: 'The transform cannot convert a value without changing it.',
      remedy: "Choose a type or a format that fits the field's values.",
    },
    TRANSFORM_FIELD_NAME: {
      meaning: "The transform's result would have a field with no name, or two fields with one name.",
      remedy: 'Rename or exclude the field, so that each field of the result has a name of its own.',
    },
    TRANSFORM_CANNOT_ROUTE: {
      meaning: 'The record lacks the value from which the transform chooses its topic or partition.',
      remedy: 'Add that value to the record, or route by another one.',
    },
    TRANSFORM_DROPS_TRUNCATE: {
      meaning: 'A truncate reached ExtractNewRecordState, and a flat row cannot express it.',
      remedy: 'Remove the transform, or set truncate.handling.mode=drop and remove the old rows yourself.',
    },
    OUTBOX_EVENT_INVALID: {
      meaning: 'A change to the outbox table is not a valid outbox event.',
      remedy: 'Correct how the application writes the outbox table, or the settings of EventRouter.',
    },
  },
});

export const wrongType = (message: string): Error => transformError.TRANSFORM_WRONG_TYPE(message);
export const missingField = (message: string): Error => transformError.TRANSFORM_FIELD_MISSING(message);
export const cannotConvert = (message: string): Error => transformError.TRANSFORM_CANNOT_CONVERT(message);
export const cannotRoute = (message: string): Error => transformError.TRANSFORM_CANNOT_ROUTE(message);
export const invalidEvent = (message: string): Error => transformError.OUTBOX_EVENT_INVALID(message);
