import { Topics } from '../topics.js';

/** Lets a trial's one topic stand for the topics of all these tables under the same prefix. */
export class TableTopics extends Topics {
  constructor(
    bootstrap: string,
    private readonly tables: readonly string[],
  ) {
    super(bootstrap);
  }

  override async create(topic: string, signal: AbortSignal): Promise<void> {
    for (const member of this.membersOf(topic)) await super.create(member, signal);
  }

  override async count(topic: string): Promise<number> {
    let total = 0;
    for (const member of this.membersOf(topic)) total += await super.count(member);
    return total;
  }

  override async delete(topic: string): Promise<void> {
    for (const member of this.membersOf(topic)) await super.delete(member);
  }

  private membersOf(topic: string): string[] {
    return this.tables.map((table) => `${topic.slice(0, topic.indexOf('.'))}.${table}`);
  }
}
