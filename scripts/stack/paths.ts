import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The checkout. This file runs from dist/scripts/stack. */
export const PROJECT_ROOT = fileURLToPath(new URL('../../../', import.meta.url));

export const CACHE_ROOT = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'penstock');

export const IS_ROOT = process.getuid?.() === 0;
