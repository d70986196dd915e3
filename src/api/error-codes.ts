/** The codes of the contract's own errors, for docs/errors.md. The contract may not import `errorCatalog`. */
export const API_CODES = {
  // These three are for the errors of plugins that give no code.
  PLUGIN_RETRYING: { policy: 'retry', remedy: 'Wait. If it lasts, check what the message names.' },
  PLUGIN_FAILED: { policy: 'manual', remedy: 'Correct what the message names, and restart the task.' },
  BAD_RECORD: {
    policy: 'bad-record',
    remedy: 'Correct the record or the config, or set errors.tolerance=all to skip it.',
  },
  INVALID_CONFIG: { policy: 'manual', remedy: 'Correct each setting that the message names.' },
  INVALID_SETTING: { policy: 'manual', remedy: 'Correct the setting that the message names.' },
  PATH_NOT_ALLOWED: {
    policy: 'manual',
    remedy: "Name a file within the worker's penstock.file.allowed.paths, or add its folder to them.",
  },
  NO_SUCH_FIELD: { policy: 'bad-record', remedy: "Name a field that the record's schema has." },
} as const;

/** The options for a `ConnectError` with this code. */
export function withCode(code: keyof typeof API_CODES): { code: string; remedy: string } {
  return { code, remedy: API_CODES[code].remedy };
}
