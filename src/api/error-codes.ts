/** The codes of the contract's own errors, for docs/troubleshooting.md. The contract may not import `errorCatalog`. */
export const API_CODES = {
  // These three are for the errors of plugins that give no code.
  PLUGIN_RETRYING: {
    policy: 'retry',
    meaning: 'A plugin reported a temporary failure, and gave no code of its own.',
    remedy: 'If it lasts, check what the message names.',
  },
  PLUGIN_FAILED: {
    policy: 'manual',
    meaning: 'A plugin failed, and gave no code of its own.',
    remedy: 'Correct what the message names, and restart the task.',
  },
  BAD_RECORD: {
    policy: 'bad-record',
    meaning: 'A plugin could not handle a record, and gave no code of its own.',
    remedy: 'Correct the record or the config, or set errors.tolerance=all to skip it.',
  },
  INVALID_CONFIG: {
    policy: 'manual',
    meaning: 'The config has invalid settings, the database refuses its login, or its tables cannot be captured.',
    remedy: 'Correct each setting that the message names.',
    outcome: 'config',
  },
  INVALID_SETTING: {
    policy: 'manual',
    meaning: 'A setting of the worker or the connector has an invalid value.',
    remedy: 'Correct the setting that the message names.',
    outcome: 'config',
  },
  PATH_NOT_ALLOWED: {
    policy: 'manual',
    meaning: 'The config names a file that the worker does not allow connectors to open.',
    remedy: "Name a file within the worker's penstock.file.allowed.paths, or add its folder to them.",
    outcome: 'config',
  },
  NO_SUCH_FIELD: {
    policy: 'bad-record',
    meaning: 'A plugin asked a struct for a field that it does not have.',
    remedy: "Name a field that the record's schema has.",
  },
} as const;

/** The options for a `ConnectError` with this code. */
export function withCode(code: keyof typeof API_CODES): { code: string; remedy: string } {
  return { code, remedy: API_CODES[code].remedy };
}
