import { readFileSync, statSync } from 'node:fs';
import { messageOf } from '../../api/index.js';
import { commonError } from '../error-codes.js';

const MAX_FILE_BYTES = 16 * 1024 * 1024;

export const unreadable = (message: string): Error => commonError.UNREADABLE_FILE(message);

/** Reads a file of keys or credentials. `setting` is the key or variable that named the file, for messages. */
export function readSecurityFile(path: string, setting: string): Buffer {
  try {
    // A pipe or a device could block for ever.
    const status = statSync(path);
    if (!status.isFile()) throw new Error('it is not a regular file');
    if (status.size > MAX_FILE_BYTES) throw new Error(`it is larger than ${MAX_FILE_BYTES} bytes`);
    return readFileSync(path);
  } catch (error) {
    throw unreadable(`Cannot read ${path}: ${messageOf(error)}. Check ${setting}.`);
  }
}
