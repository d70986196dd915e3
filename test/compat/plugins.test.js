import { compareWithJava } from './plugins/suite.js';

await compareWithJava({ seed: 20_260_101, numRuns: 1000 });
