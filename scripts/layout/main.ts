import { PROJECT_ROOT } from '../stack/paths.js';
import { layoutProblems } from './check.js';

const problems = layoutProblems(PROJECT_ROOT);
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
