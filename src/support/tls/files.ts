import { readFileSync, statSync } from 'node:fs';
import { ConnectError, messageOf } from '../../api/index.js';

const LARGEST_FILE_BYTES = 16 * 1024 * 1024;

/** A file of keys or credentials. `setting` is what named it. */
export function readSecurityFile(path: string, setting: string): Buffer {
  try {
    // A pipe or a device could block for ever.
    const status = statSync(path);
    if (!status.isFile()) throw new Error('it is not a regular file');
    if (status.size > LARGEST_FILE_BYTES) throw new Error(`it is larger than ${LARGEST_FILE_BYTES} bytes`);
    return readFileSync(path);
  } catch (error) {
    throw new ConnectError(`Cannot read ${path}: ${messageOf(error)}. Check ${setting}.`);
  }
}
