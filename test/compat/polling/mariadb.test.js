import { after } from 'node:test';
import { acceptance } from '../../jdbc/suites/acceptance.js';
import { decimalsAndTimes } from '../../jdbc/suites/decimals-and-times.js';
import { dropIn } from '../../jdbc/suites/drop-in.js';
import { endlessPasses } from '../../jdbc/suites/endless-passes.js';
import { lateCommits } from '../../jdbc/suites/late-commits.js';
import { lookBack } from '../../jdbc/suites/look-back.js';
import { mysqlFamily } from '../../jdbc/suites/mysql-family.js';
import { passes } from '../../jdbc/suites/passes.js';
import { shortLoad } from '../../jdbc/suites/short-load.js';
import { tls } from '../../jdbc/suites/tls.js';
import { startEngine } from '../../jdbc/support/engines.js';

const engine = await startEngine('mariadb');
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
