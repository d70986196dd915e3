import type { PluginKind, PluginOf } from '../../api/index.js';
import type { JavaAccess } from '../host/session.js';

/** What a scan tells of a Java plugin, in a form that can cross threads. */
export interface JavaPlugin {
  readonly kind: PluginKind;
  readonly className: string;
  readonly version: string;
  /** Its jar or folder in `plugin.path`, which has a class loader of its own. It is empty for Kafka's own jars. */
  readonly location: string;
}

/** What a catalog's entry has if it is a Java plugin. */
export interface JavaOrigin {
  readonly location: string;
  readonly access: JavaAccess;
}

/** Undefined for a plugin in JavaScript. */
export function javaOriginOf(entry: PluginOf<PluginKind> | null | undefined): JavaOrigin | undefined {
  return (entry as { readonly java?: JavaOrigin } | null | undefined)?.java;
}
