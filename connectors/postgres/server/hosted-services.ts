// Hosted services give nobody a superuser, and each has its own way to allow change capture.
import pg from 'pg';

export interface HostRemedies {
  /** How to get wal_level=logical. */
  readonly logicalWal: string;
  /** How to let a role replicate. `role` is quoted. */
  replication(role: string): string;
}

const alterRole = (role: string): string => `run: ALTER ROLE ${role} REPLICATION;`;

const SELF_HOSTED: HostRemedies = {
  logicalWal: 'Run ALTER SYSTEM SET wal_level = logical; and restart Postgres.',
  replication: alterRole,
};

/** By a role that only this service has. */
const SERVICES: Readonly<Record<string, HostRemedies>> = {
  rds_replication: {
    logicalWal:
      "On RDS and Aurora, set rds.logical_replication to 1 in the parameter group (on Aurora, the cluster's), and reboot.",
    replication: (role) => `run: GRANT rds_replication TO ${role};`,
  },
  cloudsqlsuperuser: {
    logicalWal: "On Cloud SQL, set the instance's flag cloudsql.logical_decoding to on, and restart it.",
    replication: (role) => `log in as a member of cloudsqlsuperuser, and ${alterRole(role)}`,
  },
  azure_pg_admin: {
    logicalWal: 'On Azure, set the server parameter wal_level to logical, and restart the server.',
    replication: (role) => `log in as the server's administrator, and ${alterRole(role)}`,
  },
  neon_superuser: {
    logicalWal: "On Neon, enable logical replication in the project's settings.",
    replication: () => "create it in Neon's console, CLI or API. A role that was made with SQL cannot replicate there.",
  },
  supabase_admin: {
    logicalWal: 'Supabase has logical by default, so ask its support to restore that.',
    replication: (role) => `log in as postgres, and ${alterRole(role)}`,
  },
};

/** Gives a `name` for each of the services' roles that the server has. */
export const SERVICE_ROLES_SQL = `SELECT rolname AS name FROM pg_catalog.pg_roles
  WHERE rolname IN (${Object.keys(SERVICES).map(pg.escapeLiteral).join()})`;

export function hostRemedies(serviceRoles: readonly { name: string }[]): HostRemedies {
  return SERVICES[serviceRoles[0]?.name ?? ''] ?? SELF_HOSTED;
}
