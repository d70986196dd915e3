import { ConfigError, type ConnectError, messageOf } from '../../api/index.js';
import { policyOf } from '../../support/error-codes.js';
import { jvmError } from '../error-codes.js';
import type { WireReader } from './reader.js';
import type { WireWriter } from './writer.js';

const ERRORS = {
  retry: jvmError.JAVA_PLUGIN_RETRYING,
  'bad-record': jvmError.JAVA_BAD_RECORD,
  linkage: jvmError.JAVA_CLASS_MISSING,
  manual: jvmError.JAVA_PLUGIN_FAILED,
  // Java's exception does not say which key it is about.
  config: (message: string) => new ConfigError([{ key: 'connector.class', message }]),
};

/** A Java exception as the error with the same policy. Its `name` is the Java class, and `javaTrace` has its stack. */
export function readFailure(reader: WireReader): ConnectError & { readonly javaTrace: string } {
  const kind = reader.string() as keyof typeof ERRORS;
  const name = reader.string();
  const error = ERRORS[kind](reader.string());
  const javaTrace = reader.string().trimEnd();
  return Object.assign(error, { name, javaTrace, stack: javaTrace });
}

/** For Java's `Failures.read`. */
export function writeFailure(out: WireWriter, error: unknown): void {
  out.string(policyOf(error)).string(messageOf(error));
}
