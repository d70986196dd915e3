/** The requests that kafkajs encodes and decodes for us, under its names for them and for their fields. */
export interface Requests {
  ApiVersions: Exchange<void, { errorCode: number; apiVersions: ({ apiKey: number } & VersionRange)[] }>;
  SaslHandshake: Exchange<{ mechanism: string }, WithErrorCode & { enabledMechanisms: string[] }>;
  /** In both the request and the response, `authBytes` starts with its length. */
  SaslAuthenticate: Exchange<
    { authBytes: Buffer },
    WithErrorMessage & { authBytes: Buffer; sessionLifetimeMs?: string }
  >;
  CreateTopics: Exchange<
    {
      topics: {
        topic: string;
        numPartitions: number;
        replicationFactor: number;
        configEntries: { name: string; value: string }[];
      }[];
      timeout: number;
    },
    { topicErrors: (WithErrorMessage & { topic: string })[] }
  >;
  DescribeConfigs: Exchange<
    { resources: { type: number; name: string }[] },
    { resources: (WithErrorMessage & { configEntries: { configName: string; configValue: string | null }[] })[] }
  >;
  ListOffsets: Exchange<
    { isolationLevel: 0 | 1; topics: { topic: string; partitions: { partition: number; timestamp: number }[] }[] },
    PartitionOffsets
  >;
  GroupCoordinator: Exchange<
    { groupId: string; coordinatorType: 0 | 1 },
    WithErrorMessage & { coordinator: { host: string; port: number } }
  >;
  JoinGroup: Exchange<
    {
      groupId: string;
      sessionTimeout: number;
      rebalanceTimeout: number;
      memberId: string;
      groupInstanceId: string | null;
      protocolType: string;
      groupProtocols: readonly { name: string; metadata: Buffer }[];
    },
    WithErrorCode & {
      generationId: number;
      groupProtocol: string;
      leaderId: string;
      memberId: string;
      members: { memberId: string; memberMetadata: Buffer }[];
    }
  >;
  SyncGroup: Exchange<
    StaticMember & { generationId: number; groupAssignment: { memberId: string; memberAssignment: Buffer }[] },
    WithErrorCode & { memberAssignment: Buffer }
  >;
  Heartbeat: Exchange<StaticMember & { groupGenerationId: number }, WithErrorCode>;
  LeaveGroup: Exchange<Member, WithErrorCode>;
  /** An empty list asks for every topic. */
  OffsetFetch: Exchange<{ groupId: string; topics: [] }, WithErrorCode & PartitionOffsets>;
  OffsetCommit: Exchange<
    Member & {
      groupGenerationId: number;
      topics: { topic: string; partitions: { partition: number; offset: string; metadata: string }[] }[];
    },
    { responses: { topic: string; partitions: (WithErrorCode & { partition: number })[] }[] }
  >;
  InitProducerId: Exchange<
    { transactionalId: string | null; transactionTimeout: number },
    WithErrorCode & { producerId: string; producerEpoch: number }
  >;
  AddPartitionsToTxn: Exchange<
    InTransaction & { topics: { topic: string; partitions: number[] }[] },
    { errors: { topic: string; partitionErrors: WithErrorCode[] }[] }
  >;
  EndTxn: Exchange<InTransaction & { transactionResult: boolean }, WithErrorCode>;
}

export interface VersionRange {
  readonly minVersion: number;
  readonly maxVersion: number;
}

interface Exchange<Request, Response> {
  readonly request: Request;
  readonly response: Response;
}

type WithErrorCode = { errorCode: number };
type WithErrorMessage = WithErrorCode & { errorMessage: string | null };
type PartitionOffsets = {
  responses: {
    topic: string;
    partitions: (WithErrorCode & { partition: number; offset: string; metadata: string | null })[];
  }[];
};
type Member = { groupId: string; memberId: string };
type StaticMember = Member & { groupInstanceId: string | null };
type InTransaction = { transactionalId: string; producerId: string; producerEpoch: number };
