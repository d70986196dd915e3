import { errorCatalog } from '#src/support/error-codes.js';

export const fileError = errorCatalog({
  retry: { FILE_MISSING: "Create the file on the task's worker, or correct its path. It is read once it exists." },
  manual: {
    FILE_INVALID_OFFSET: 'Stop the connector, and store an offset of the form that the message gives.',
    FILE_LINE_TOO_LONG: "Check that the file is text, or set the connector's offset to the start of a later line.",
    FILE_WRONG_CHARSET: "Set file.charset to the file's charset, or correct the line, and restart the task.",
    FILE_NOT_WRITABLE: 'Name a file that the worker may write, and restart the task.',
  },
});
