// The bodies of the routes for snapshots, verifications and dead letters.
import type { RequestedSnapshot } from '../api/resend.js';
import type { DeadLetterList, ReplayReport, ReplayRequest } from '../tools/dead-letters/report.js';
import type { OperationView } from '../tools/operation.js';
import type { VerifyReport, VerifyRequest } from '../tools/verify/report.js';

export type { DeadLetterList };

export interface SnapshotBody {
  readonly tables: readonly string[];
  readonly where?: string | null;
}
export type SnapshotView = RequestedSnapshot;

export type VerificationBody = Partial<VerifyRequest>;
export type VerificationView = OperationView<VerifyRequest, VerifyReport>;

export type ReplayBody = Partial<ReplayRequest>;
export type ReplayView = OperationView<ReplayRequest, ReplayReport>;
