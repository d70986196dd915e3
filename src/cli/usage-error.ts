import { ConnectError } from '../api/index.js';

/** A command line that makes no sense. */
export class UsageError extends ConnectError {}
