import type { ResolveHook } from 'node:module';

const API_URL = new URL('./plugin-api.js', import.meta.url).href;

/** A plugin gets the worker's own `penstock/api`, whatever copy it was built with, so that both know one `Struct`. */
export const resolve: ResolveHook = (specifier, context, nextResolve) =>
  nextResolve(specifier === 'penstock/api' ? API_URL : specifier, context);
