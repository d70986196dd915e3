import { readFileSync } from 'node:fs';
import { PACKAGE_ROOT } from './package-root.js';

const manifest: { version: string } = JSON.parse(readFileSync(new URL('package.json', PACKAGE_ROOT), 'utf8'));

export const VERSION = manifest.version;

/** The release of Kafka Connect that Penstock matches, and so the version of the plugins that ship with it. */
export const KAFKA_VERSION = '4.4.0';

/** The release of Debezium that Penstock matches. */
export const DEBEZIUM_VERSION = '3.7.1.Final';
