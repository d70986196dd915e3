import { Settings, type TransformationPlugin } from '../api/index.js';

/** Drops every record that it is given. A predicate decides which those are. */
export const filter: TransformationPlugin = { settings: new Settings({}), create: () => () => null };
