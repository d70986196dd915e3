import { after } from 'node:test';
import { acceptance } from './suites/acceptance.js';
import { decimalsAndTimes } from './suites/decimals-and-times.js';
import { dropIn } from './suites/drop-in.js';
import { endlessPasses } from './suites/endless-passes.js';
import { lateCommits } from './suites/late-commits.js';
import { lookBack } from './suites/look-back.js';
import { mysqlFamily } from './suites/mysql-family.js';
import { passes } from './suites/passes.js';
import { shortLoad } from './suites/short-load.js';
import { tls } from './suites/tls.js';
import { startEngine } from './support/engines.js';

const engine = await startEngine('mysql');
after(engine.stop);

for (const suite of [
  acceptance,
  dropIn,
  tls,
  decimalsAndTimes,
  mysqlFamily,
  lateCommits,
  lookBack,
  passes,
  endlessPasses,
  shortLoad,
])
  suite(engine);
