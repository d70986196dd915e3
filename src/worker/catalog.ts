import { plugins as file } from '../../connectors/file/manifest.js';
import { plugins as jdbc } from '../../connectors/jdbc/manifest.js';
import { plugins as postgres } from '../../connectors/postgres/manifest.js';
import { PluginCatalog } from '../config/plugin-catalog.js';
import { plugins as converters } from '../converters/manifest.js';
import { plugins as providers } from '../providers/manifest.js';
import { plugins as transforms } from '../transforms/manifest.js';

/** The plugins that ship with Penstock. */
export const catalog = new PluginCatalog([...postgres, ...jdbc, ...file, ...transforms, ...converters, ...providers]);
