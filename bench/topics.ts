import kafkajs, { type Admin } from 'kafkajs';

/** Counts with a stock client, so that the result owes nothing to the code being measured. */
export class Topics {
  private constructor(private readonly admin: Admin) {}

  static async connect(bootstrap: string): Promise<Topics> {
    const kafka = new kafkajs.Kafka({ brokers: bootstrap.split(','), logLevel: kafkajs.logLevel.NOTHING });
    const admin = kafka.admin();
    await admin.connect();
    return new Topics(admin);
  }

  async create(topic: string): Promise<void> {
    await this.admin.createTopics({ topics: [{ topic, numPartitions: 1 }], waitForLeaders: false });
  }

  async count(topic: string): Promise<number> {
    const partitions = await this.admin.fetchTopicOffsets(topic);
    return partitions.reduce((sum, { high }) => sum + Number(high), 0);
  }

  delete(topic: string): Promise<void> {
    return this.admin.deleteTopics({ topics: [topic] });
  }

  close(): Promise<void> {
    return this.admin.disconnect();
  }
}
