import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MetricRegistry } from '#src/rest/metrics/registry.js';

test('series are escaped, grouped by name, and added up whatever the order of their labels', () => {
  const out = new MetricRegistry();
  const name = 'a "b" \\ 名\n';
  out.with({ task: 0 }).with({ name }).gauge('rows', 'Two\nlines \\ "here".', 2);
  out.counter('starts_total', 'Starts.', 1e21);
  out.with({ name, task: '0' }).gauge('rows', 'Ignored.', true);
  out.with({ name: '' }).gauge('rows', 'Ignored.', -0.5);
  assert.deepEqual(out.text().toString().split('\n'), [
    '# HELP rows Two\\nlines \\\\ "here".',
    '# TYPE rows gauge',
    'rows{name="a \\"b\\" \\\\ 名\\n",task="0"} 3',
    'rows{name=""} -0.5',
    '# HELP starts_total Starts.',
    '# TYPE starts_total counter',
    'starts_total 1e+21',
    '',
  ]);
});

test('a series with no finite value, or with a name that Prometheus would refuse, is left out', () => {
  const out = new MetricRegistry();
  for (const value of [null, undefined, Number.NaN, Number.POSITIVE_INFINITY]) out.gauge('rows', 'Rows.', value);
  out.gauge('rows 1\nother', 'Rows.', 1);
  out.with({ 'a-b': 1 }).gauge('rows', 'Rows.', 1);
  assert.equal(out.text().toString(), '');
});
