import { DEBEZIUM, PENSTOCK } from './contenders.js';
import { times, whole } from './report.js';
import type { Results } from './results.js';

const WIDTH = 720;
const LEFT = 220;
const MAX_BAR_WIDTH = 380;
const TOP = 40;
const ROW_HEIGHT = 36;
const BAR_HEIGHT = 13;
const [OUR_COLOUR, THEIR_COLOUR] = ['#0b6bcb', '#9aa3ad'];

const text = (x: number, y: number, content: string, anchor = 'start'): string =>
  `<text x="${x}" y="${y}" text-anchor="${anchor}">${content}</text>`;

function labelledBar(x: number, y: number, length: number, colour: string, label: string): string {
  const bar = `<rect x="${x}" y="${y}" width="${length}" height="${BAR_HEIGHT}" fill="${colour}"/>`;
  return bar + text(x + length + 6, y + BAR_HEIGHT - 2, label);
}

/** An SVG of each scenario's median rows a second. A missing figure has no bar. */
export function chart(suites: readonly Results[]): string {
  const rows = suites.flatMap((results) =>
    results.scenarios.map((scenario) => ({
      title: scenario.title,
      ours: results.median(PENSTOCK, scenario, 'rowsPerSecond'),
      theirs: results.median(DEBEZIUM, scenario, 'rowsPerSecond'),
    })),
  );
  const fastest = Math.max(...rows.flatMap(({ ours, theirs }) => [ours || 0, theirs || 0]));
  const speedBar = (y: number, speed: number, colour: string, remark = ''): string =>
    speed > 0 ? labelledBar(LEFT, y, Math.round((MAX_BAR_WIDTH * speed) / fastest), colour, whole(speed) + remark) : '';
  const bars = rows.map(({ title, ours, theirs }, index) => {
    const y = TOP + index * ROW_HEIGHT;
    return (
      text(LEFT - 10, y + BAR_HEIGHT + 4, title, 'end') +
      speedBar(y, ours, OUR_COLOUR, theirs > 0 ? ` (${times(ours / theirs, 1)})` : '') +
      speedBar(y + BAR_HEIGHT + 1, theirs, THEIR_COLOUR)
    );
  });
  const size = `width="${WIDTH}" height="${TOP + rows.length * ROW_HEIGHT}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12" role="img">`,
    '<title>Rows a second from Postgres to Kafka: Penstock beside Debezium</title>',
    `<rect ${size} fill="#fff"/>`,
    text(LEFT - 10, 23, 'Rows a second', 'end'),
    labelledBar(LEFT, 12, BAR_HEIGHT, OUR_COLOUR, PENSTOCK.title),
    labelledBar(LEFT + 100, 12, BAR_HEIGHT, THEIR_COLOUR, DEBEZIUM.title),
    ...bars,
    '</svg>\n',
  ].join('\n');
}
