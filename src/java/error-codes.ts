import { errorCatalog } from '../support/error-codes.js';

export const javaError = errorCatalog({
  manual: {
    INVALID_REGEX: "Correct the regular expression, in Java's syntax and without the construct that the message names.",
    INVALID_DATE_PATTERN: 'Correct the SimpleDateFormat pattern.',
  },
  'bad-record': { UNREADABLE_DATE_PATTERN: 'Read dates with a pattern of year, month and day of the month.' },
});
