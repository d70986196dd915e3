// Prometheus's text format. prom-client is too slow for the series of a few thousand tables.

export type MetricLabels = Readonly<Record<string, string | number>>;

/** A value that is missing or not finite makes no series. */
type Value = number | boolean | null | undefined;

interface Family {
  readonly type: 'gauge' | 'counter';
  readonly help: string;
  /** By `LabelSet.id`. */
  readonly series: Map<string, { readonly labels: string; readonly value: number }>;
}

interface LabelSet {
  readonly text: string;
  /** The same for equal labels in any order. */
  readonly id: string;
}

const METRIC_NAME = /^[a-zA-Z_:][\w:]*$/;
const LABEL_NAME = /^[a-zA-Z_]\w*$/;

const escapeHelp = (text: string): string => text.replaceAll('\\', '\\\\').replaceAll('\n', '\\n');

/** Null if Prometheus would refuse one of the labels' names. */
function labelSetOf(labels: MetricLabels): LabelSet | null {
  const names = Object.keys(labels);
  if (!names.every((name) => LABEL_NAME.test(name))) return null;
  const pairs = names.map((name) => `${name}="${escapeHelp(String(labels[name])).replaceAll('"', '\\"')}"`);
  return { text: pairs.length > 0 ? `{${pairs.join()}}` : '', id: pairs.toSorted().join() };
}

/** The metrics of one scrape. Each scrape begins empty, so that no series outlives its task. */
export class MetricRegistry {
  private readonly labelSet: LabelSet | null;

  constructor(
    private readonly families = new Map<string, Family>(),
    private readonly labels: MetricLabels = {},
  ) {
    this.labelSet = labelSetOf(labels);
  }

  /** A view that adds these labels to each series. */
  with(labels: MetricLabels): MetricRegistry {
    return new MetricRegistry(this.families, { ...this.labels, ...labels });
  }

  gauge(name: string, help: string, value: Value): void {
    this.add('gauge', name, help, typeof value === 'boolean' ? Number(value) : value);
  }

  counter(name: string, help: string, value: Value): void {
    this.add('counter', name, help, value);
  }

  text(): Buffer {
    let text = '';
    for (const [name, { type, help, series }] of this.families) {
      text += `# HELP ${name} ${escapeHelp(help)}\n# TYPE ${name} ${type}\n`;
      for (const { labels, value } of series.values()) text += `${name}${labels} ${value}\n`;
    }
    return Buffer.from(text);
  }

  /** Values with the same name and labels add up. A plugin's invalid name is left out, or it would fail the whole scrape. */
  private add(type: Family['type'], name: string, help: string, value: Value): void {
    const { families, labelSet } = this;
    if (typeof value !== 'number' || !Number.isFinite(value) || labelSet === null || !METRIC_NAME.test(name)) return;
    const family = families.get(name) ?? { type, help, series: new Map() };
    families.set(name, family);
    family.series.set(labelSet.id, {
      labels: labelSet.text,
      value: (family.series.get(labelSet.id)?.value ?? 0) + value,
    });
  }
}
