import { createHash } from 'node:crypto';

/** Choices that depend only on the seed and on their order. */
export class Random {
  private draws = 0;

  constructor(private readonly seed: string) {}

  below(limit: number): number {
    return (
      createHash('sha256')
        .update(`${this.seed}/${this.draws++}`)
        .digest()
        .readUInt32BE() % limit
    );
  }

  percent(share: number): boolean {
    return this.below(100) < share;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const rest = [...items];
    return items.flatMap(() => rest.splice(this.below(rest.length), 1));
  }
}
