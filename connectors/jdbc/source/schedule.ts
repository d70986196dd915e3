interface Entry<Job> {
  readonly job: Job;
  /** Breaks ties. */
  readonly rank: number;
  dueAt: number;
}

const compare = <Job>(one: Entry<Job>, other: Entry<Job>): number =>
  one.dueAt === other.dueAt ? one.rank - other.rank : one.dueAt - other.dueAt;

/** Jobs in the order in which they are due, so that choosing one does not take a look at each of thousands. */
export class Schedule<Job> {
  private entries: Entry<Job>[] = [];

  constructor(private readonly dueAt: (job: Job) => number) {}

  get first(): Job | null {
    return this.entries[0]?.job ?? null;
  }

  /** Of jobs that are due together, the earlier in this list goes first. */
  reset(jobs: readonly Job[]): void {
    this.entries = jobs.map((job, rank) => ({ job, rank, dueAt: this.dueAt(job) })).sort(compare);
  }

  /** Call this when the job's due time has changed. */
  move(job: Job): void {
    const { entries } = this;
    const index = entries.findIndex((entry) => entry.job === job);
    const entry = entries[index];
    if (!entry) return;
    entries.splice(index, 1);
    entry.dueAt = this.dueAt(job);
    let low = 0;
    for (let high = entries.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (compare(entries[middle] as Entry<Job>, entry) < 0) low = middle + 1;
      else high = middle;
    }
    entries.splice(low, 0, entry);
  }
}
