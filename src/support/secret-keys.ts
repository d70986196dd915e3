// Which entries of a config look like secrets. The worker hides them in replies, and the console keeps them out of storage.

/** Stands for a secret that is not shown. */
export const MASK = '********';

const SECRET_KEY =
  /passw|passphrase|pwd|secret|credential|token|jaas|user\.info|authorization|(api|access|private|keystore|ssl)[._-]?key$/i;
const ONLY_PLACEHOLDER = /^\$\{[^{}]*:[^{}]*\}$/;
/** A password in a URL, or in a parameter. The first or third group is what precedes it. */
const INLINE_SECRET =
  /(:\/\/[^/:@\s]*:)(\S*)(?=@)|(\b\w{0,32}(?:password|pwd|secret|token)\d?=)("[^"]*"|'[^']*'|[^&\s]+)/gi;
/** Debezium's column masks have their salt in the key. */
const SALT = /(\.with\.salt\.).*/s;

export const hasSecretName = (key: string): boolean => SECRET_KEY.test(key);

/** A placeholder says where a secret is, and is none itself. */
export const isOnlyPlaceholder = (value: string): boolean => ONLY_PLACEHOLDER.test(value);

export const hideSalt = (key: string): string => key.replace(SALT, `$1${MASK}`);

/** Calls `replace` with each password in the text, and what precedes it. */
export function replaceInline(text: string, replace: (secret: string, label: string) => string): string {
  return text.replace(INLINE_SECRET, (_match, user, password, parameter, value) => {
    const label: string = user ?? parameter;
    return label + replace(password ?? value, label);
  });
}

/** `isDeclared` says that a plugin gives the key the type PASSWORD. */
export function hideValue(key: string, value: string, isDeclared: boolean): string {
  if ((isDeclared || hasSecretName(key)) && !isOnlyPlaceholder(value)) return MASK;
  return replaceInline(value, (secret) => (isOnlyPlaceholder(secret) ? secret : MASK));
}
