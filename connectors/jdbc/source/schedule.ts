interface Place<Job> {
  readonly job: Job;
  /** Breaks ties. */
  readonly rank: number;
  dueAt: number;
}

const compare = <Job>(one: Place<Job>, other: Place<Job>): number =>
  one.dueAt === other.dueAt ? one.rank - other.rank : one.dueAt - other.dueAt;

/** Jobs in the order in which they are due, so that choosing one does not take a look at each of thousands. */
export class Schedule<Job> {
  private places: Place<Job>[] = [];

  constructor(private readonly dueAt: (job: Job) => number) {}

  get first(): Job | null {
    return this.places[0]?.job ?? null;
  }

  /** Of jobs that are due together, the earlier in this list goes first. */
  reset(jobs: readonly Job[]): void {
    this.places = jobs.map((job, rank) => ({ job, rank, dueAt: this.dueAt(job) })).sort(compare);
  }

  /** Call it when the job's time has changed. */
  move(job: Job): void {
    const { places } = this;
    const index = places.findIndex((place) => place.job === job);
    const place = places[index];
    if (!place) return;
    places.splice(index, 1);
    place.dueAt = this.dueAt(job);
    let low = 0;
    for (let high = places.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (compare(places[middle] as Place<Job>, place) < 0) low = middle + 1;
      else high = middle;
    }
    places.splice(low, 0, place);
  }
}
