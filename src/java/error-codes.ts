import { errorCatalog } from '../support/error-codes.js';

export const javaError = errorCatalog({
  manual: {
    INVALID_REGEX: {
      meaning: 'A regular expression is invalid, or uses a construct that Penstock cannot match as Java does.',
      remedy: "Correct the regular expression, in Java's syntax and without the construct that the message names.",
      outcome: 'config',
    },
    INVALID_DATE_PATTERN: {
      meaning: 'A date pattern is invalid.',
      remedy: 'Correct the SimpleDateFormat pattern.',
      outcome: 'config',
    },
  },
  'bad-record': {
    UNREADABLE_DATE_PATTERN: {
      meaning: 'A date pattern has a letter that Penstock can write but not read, such as the week of the year.',
      remedy: 'Read dates with a pattern of year, month and day of the month.',
    },
  },
});
