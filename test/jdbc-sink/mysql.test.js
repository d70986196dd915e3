import { everySuite } from './suites/index.js';
import { mysqlDatabase } from './support/databases.js';

everySuite(await mysqlDatabase('mysql'));
