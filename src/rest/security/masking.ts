import { MASK } from '../../support/secret-keys.js';
import type { Call, RestContext } from '../route.js';
import { HiddenSecrets } from './hidden-secrets.js';

/**
 * Fields of free text, which may quote a secret. In other fields a match would be chance, and masking it would reveal
 * the secret.
 */
const PROSE_FIELDS = ['trace', 'report_error', 'message', 'error', 'latest', 'waitingFor', 'retryingAfter'];
const MIN_SECRET_LENGTH = 4;

/** A replacer for `JSON.stringify` that hides secrets in the replies to read-only callers. */
export async function maskingReplacer(
  context: RestContext,
  call: Call,
): Promise<(key: string, value: unknown) => unknown> {
  const configs = [...context.configs.connectors.values()].map(({ config }) => config);
  const hidden = await HiddenSecrets.of(configs, context, call);
  const values = configs
    .flatMap((config) => Object.entries(config))
    .filter(([key, text]) => text.length >= MIN_SECRET_LENGTH && hidden.isSecret(key, text))
    .map(([, text]) => text);
  const secrets = [...new Set(values)].sort((a, b) => b.length - a.length);
  const withoutSalts = (fields: Record<string, unknown>): object =>
    Object.keys(fields).some((key) => hidden.hideKey(key) !== key && !key.includes(MASK))
      ? Object.fromEntries([...hidden.hiddenKeys(fields)].map(([shown, key]) => [shown, fields[key]]))
      : fields;
  return (key, value) => {
    if (typeof value === 'object' && value !== null && !Array.isArray(value)) return withoutSalts({ ...value });
    if (typeof value !== 'string') return value;
    const isProse = PROSE_FIELDS.includes(key);
    return hidden.hideValue(key, isProse ? secrets.reduce((rest, one) => rest.replaceAll(one, MASK), value) : value);
  };
}
