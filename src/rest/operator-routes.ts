import type { Route } from './route.js';

/** Metrics, and what the command line needs beyond Connect's routes. */
export const operatorRoutes: readonly Route[] = [];
