import { type Element, element } from './dom.js';

export const CHART_POINTS = 150;
const MIN_POINTS = 10;
const HEIGHT = 100;

export const count = (value: number): string => Math.round(value).toLocaleString('en-US');

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(Math.max(0, ms))} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${count(ms / 60_000)} min`;
}

/** The newest value is at the right, and the scale runs from zero to the peak. */
export function chart(
  title: string,
  values: readonly number[],
  format: (value: number) => string,
  whyEmpty = 'no readings',
): Element {
  const width = Math.max(MIN_POINTS, values.length) - 1;
  const peak = Math.max(0, ...values);
  const firstX = width + 1 - values.length;
  const points = values
    .map((value, index) => `${firstX + index},${(HEIGHT * (1 - value / (peak || 1))).toFixed(1)}`)
    .join(' ');
  const latest = values.at(-1);
  return element(
    'figure',
    {},
    element('figcaption', {}, title, element('b', {}, latest === undefined ? '–' : format(latest))),
    element(
      'svg',
      { viewBox: `0 0 ${width} ${HEIGHT}`, preserveAspectRatio: 'none', role: 'img', 'aria-label': title },
      element('polygon', { points: `${firstX},${HEIGHT} ${points} ${width},${HEIGHT}` }),
      element('polyline', { points }),
    ),
    element('small', {}, latest === undefined ? whyEmpty : `peak ${format(peak)}`),
  );
}
