import { everySuite } from '../../jdbc-sink/suites/index.js';
import { mysqlDatabase } from '../../jdbc-sink/support/databases.js';

everySuite(await mysqlDatabase('mariadb'));
