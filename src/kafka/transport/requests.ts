/** The requests that kafkajs encodes and decodes for us, under its names for them and for their fields. */
export interface Requests {
  ApiVersions: Exchange<void, { errorCode: number; apiVersions: ({ apiKey: number } & VersionRange)[] }>;
  SaslHandshake: Exchange<{ mechanism: string }, Coded & { enabledMechanisms: string[] }>;
  /** Either way, `authBytes` starts with its length. */
  SaslAuthenticate: Exchange<{ authBytes: Buffer }, Explained & { authBytes: Buffer; sessionLifetimeMs?: string }>;
  Metadata: Exchange<
    { topics: readonly string[]; allowAutoTopicCreation: boolean },
    {
      brokers: { nodeId: number; host: string; port: number }[];
      clusterId: string;
      controllerId: number;
      topicMetadata: {
        topicErrorCode: number;
        topic: string;
        isInternal: boolean;
        partitionMetadata: { partitionId: number; leader: number }[];
      }[];
    }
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
    { topicErrors: Explained[] }
  >;
  DescribeConfigs: Exchange<
    { resources: { type: number; name: string }[] },
    { resources: (Explained & { configEntries: { configName: string; configValue: string | null }[] })[] }
  >;
  ListOffsets: Exchange<
    { isolationLevel: 0 | 1; topics: { topic: string; partitions: { partition: number; timestamp: number }[] }[] },
    PartitionOffsets
  >;
  GroupCoordinator: Exchange<
    { groupId: string; coordinatorType: 0 | 1 },
    Explained & { coordinator: { host: string; port: number } }
  >;
  JoinGroup: Exchange<
    {
      groupId: string;
      sessionTimeout: number;
      rebalanceTimeout: number;
      memberId: string;
      protocolType: string;
      groupProtocols: readonly { name: string; metadata: Buffer }[];
    },
    Coded & {
      generationId: number;
      groupProtocol: string;
      leaderId: string;
      memberId: string;
      members: { memberId: string; memberMetadata: Buffer }[];
    }
  >;
  SyncGroup: Exchange<
    Member & { generationId: number; groupAssignment: { memberId: string; memberAssignment: Buffer }[] },
    Coded & { memberAssignment: Buffer }
  >;
  Heartbeat: Exchange<Member & { groupGenerationId: number }, Coded>;
  LeaveGroup: Exchange<Member, Coded>;
  /** An empty list asks for every topic. */
  OffsetFetch: Exchange<{ groupId: string; topics: [] }, Coded & PartitionOffsets>;
  OffsetCommit: Exchange<
    Member & {
      groupGenerationId: number;
      topics: { topic: string; partitions: { partition: number; offset: string; metadata: string }[] }[];
    },
    { responses: { topic: string; partitions: (Coded & { partition: number })[] }[] }
  >;
  InitProducerId: Exchange<
    { transactionalId: string | null; transactionTimeout: number },
    Coded & { producerId: string; producerEpoch: number }
  >;
  AddPartitionsToTxn: Exchange<
    InTransaction & { topics: { topic: string; partitions: number[] }[] },
    { errors: { topic: string; partitionErrors: Coded[] }[] }
  >;
  EndTxn: Exchange<InTransaction & { transactionResult: boolean }, Coded>;
}

export interface VersionRange {
  readonly minVersion: number;
  readonly maxVersion: number;
}

interface Exchange<Request, Response> {
  readonly request: Request;
  readonly response: Response;
}

type Coded = { errorCode: number };
type Explained = Coded & { errorMessage: string | null };
type PartitionOffsets = {
  responses: { topic: string; partitions: (Coded & { partition: number; offset: string })[] }[];
};
type Member = { groupId: string; memberId: string };
type InTransaction = { transactionalId: string; producerId: string; producerEpoch: number };
