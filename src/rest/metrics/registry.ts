import { Counter, Gauge, Registry } from 'prom-client';

export type MetricLabels = Readonly<Record<string, string | number>>;

/** A value that is missing or not finite makes no series. */
type Value = number | boolean | null | undefined;

/** The metrics of one scrape. Each scrape begins empty, so that no series outlives its task. */
export class MetricRegistry {
  constructor(
    private readonly registry = new Registry(),
    private readonly labels: MetricLabels = {},
  ) {}

  /** A view that adds these labels to each series. */
  with(labels: MetricLabels): MetricRegistry {
    return new MetricRegistry(this.registry, { ...this.labels, ...labels });
  }

  gauge(name: string, help: string, value: Value): void {
    this.add(Gauge, name, help, typeof value === 'boolean' ? Number(value) : value);
  }

  counter(name: string, help: string, value: Value): void {
    this.add(Counter, name, help, value);
  }

  async text(): Promise<Buffer> {
    return Buffer.from(await this.registry.metrics());
  }

  /** Values with the same name and labels add up. */
  private add(Kind: typeof Gauge | typeof Counter, name: string, help: string, value: Value): void {
    if (typeof value !== 'number' || !Number.isFinite(value)) return;
    const { registry, labels } = this;
    const known = registry.getSingleMetric(name) as Gauge | Counter | undefined;
    (known ?? new Kind({ name, help, labelNames: Object.keys(labels), registers: [registry] })).inc(labels, value);
  }
}
