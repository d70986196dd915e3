import { Counter, Gauge, Registry } from 'prom-client';

export type Labels = Readonly<Record<string, string | number>>;

/** The metrics of one scrape. Each begins empty, so that no series outlives its task. */
export class Families {
  private readonly registry = new Registry();

  gauge(name: string, help: string, labels: Labels, value: number | boolean | null | undefined): void {
    this.add(Gauge, name, help, labels, typeof value === 'boolean' ? Number(value) : value);
  }

  counter(name: string, help: string, labels: Labels, value: number | undefined): void {
    this.add(Counter, name, help, labels, value);
  }

  async text(): Promise<Buffer> {
    return Buffer.from(await this.registry.metrics());
  }

  private add(Kind: typeof Gauge | typeof Counter, name: string, help: string, labels: Labels, value: unknown): void {
    if (typeof value !== 'number' || !Number.isFinite(value)) return;
    const known = this.registry.getSingleMetric(name) as Gauge | Counter | undefined;
    const family = known ?? new Kind({ name, help, labelNames: Object.keys(labels), registers: [this.registry] });
    family.inc(labels, value);
  }
}
