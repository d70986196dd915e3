import type { JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import UPlot from 'uplot';
import type { Sample } from '../client/cluster.js';
import { UNKNOWN } from '../client/format.js';
import { Live } from './health.js';

const HEIGHT = 140;
const MIN_SPAN_SECONDS = 60;

interface ChartProps {
  readonly title: string;
  /** The figure beside the title. */
  readonly current: string;
  readonly samples: readonly Sample[];
  readonly measure: 'rate' | 'lagSeconds';
  format(value: number): string;
}

function timeRange({ data: [times] }: UPlot): UPlot.Range.MinMax {
  const last = times[times.length - 1] ?? 0;
  return [Math.min(times[0] ?? 0, last - MIN_SPAN_SECONDS), last];
}

function optionsFor(container: HTMLElement, format: ChartProps['format']): UPlot.Options {
  // These are read at each drawing, so that the chart follows a change between light and dark.
  const color =
    (name: string, alpha = '') =>
    (): string =>
      getComputedStyle(container).getPropertyValue(name) + alpha;
  const axis = { stroke: color('--soft'), grid: { stroke: color('--line'), width: 1 }, ticks: { show: false } };
  const clock = (seconds: number): string => new Date(seconds * 1000).toLocaleTimeString('en-GB');
  return {
    width: container.clientWidth,
    height: HEIGHT,
    legend: { show: false },
    cursor: { show: false },
    padding: [8, 28, 0, 0],
    scales: {
      x: { range: timeRange },
      y: { range: (_plot, _least, most) => [0, Math.max(most ?? 0, 1) * 1.1] },
    },
    axes: [
      { ...axis, size: 28, space: 90, values: (_plot, ticks) => ticks.map(clock) },
      { ...axis, size: 64, values: (_plot, ticks) => ticks.map(format) },
    ],
    series: [{}, { stroke: color('--accent'), fill: color('--accent', '22'), width: 2, points: { show: false } }],
  };
}

export function Chart({ title, current, samples, measure, format }: ChartProps): JSX.Element {
  const container = useRef<HTMLDivElement>(null);
  const plot = useRef<UPlot | null>(null);
  useLayoutEffect(() => {
    const element = container.current as HTMLElement;
    const chart = new UPlot(optionsFor(element, format), [[], []], element);
    const observer = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    const scheme = matchMedia('(prefers-color-scheme: dark)');
    scheme.onchange = () => chart.redraw();
    plot.current = chart;
    return () => {
      observer.disconnect();
      scheme.onchange = null;
      chart.destroy();
    };
  }, []);
  const values = samples.map((sample) => sample[measure]);
  useLayoutEffect(() => plot.current?.setData([samples.map(({ at }) => at / 1000), values]), [samples]);
  const known = values.filter((value) => value !== null);
  const peak = known.length > 0 ? format(Math.max(...known)) : UNKNOWN;
  return (
    <figure class="card chart">
      <figcaption>
        {title}
        <b>
          <Live>{current}</Live>
        </b>
        <small>peak {peak}</small>
      </figcaption>
      <div ref={container} />
    </figure>
  );
}
