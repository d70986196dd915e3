// Optional: showing a source's first records before its connector is created.
import type { Config } from './settings.js';

export interface PreviewSupport {
  /**
   * A config under which a task gives the same first records and changes nothing at the source, or null if there is
   * none. Such a task is never told of stored offsets, and may end the preview by reporting the phase `finished`.
   */
  previewConfig?(config: Config): Config | null;
}
