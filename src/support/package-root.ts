/** The folder of package.json. A path relative to a module would not do, since a module also runs from the bundle. */
export const PACKAGE_ROOT = new URL('.', import.meta.resolve('#package.json'));
