import { compareWithJava } from './plugins/suite.js';

await compareWithJava({ seed: 20_260_102, numRuns: 100 });
