import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { splitList } from '../../api/setting.js';
import type { Differences, TopicFindings, Verdict, VerifyReport, VerifyRequest } from '../../tools/verify/report.js';
import { penstockPath } from '../client/api.js';
import { useCluster } from '../client/cluster.js';
import { count, counted } from '../client/format.js';
import { Button, Card, type Choice, Form, Notice, Select, TextField } from '../widgets/controls.js';
import { ConfirmedButton } from '../widgets/dialog.js';
import { Pages } from '../widgets/pages.js';
import { type Operation, OperationCard, useOperation } from './operation.js';
import type { TabProps } from './tab.js';

const PAGE_SIZE = 15;
const TONES: Readonly<Record<Verdict, 'good' | 'warn' | 'bad'>> = {
  same: 'good',
  repaired: 'good',
  different: 'bad',
  unknown: 'warn',
};

const differing = ({ missing, extra, different, order }: TopicFindings): number =>
  missing.count + extra.count + different.count + order.reduce((sum, { outOfOrder }) => sum + outOfOrder, 0);

function describe(kind: string, { count: rows, examples }: Differences): string[] {
  const keys = examples.map(({ key, fields }) => (fields ? `${key} in ${fields.join(', ')}` : key));
  return rows > 0 ? [`${count(rows)} ${kind}, such as ${keys.join('; ')}`] : [];
}

function Findings({ findings }: { readonly findings: TopicFindings }): JSX.Element {
  const { topic, tables, copyTable, notCompared, rows, missing, extra, different, repair, order, notes } = findings;
  const lines = [
    ...describe('missing', missing),
    ...describe('extra', extra),
    ...describe('different', different),
    ...describe('undecided', findings.undecided),
    ...order.flatMap(({ table, outOfOrder }) =>
      outOfOrder > 0 ? `${counted(outOfOrder, 'row')} of ${table} out of order` : [],
    ),
    ...(repair ? [`${counted(repair.sent, 'row')} sent again, after which ${count(repair.remaining)} differ`] : []),
    ...notes,
  ];
  return (
    <li>
      <b>{tables.join(', ')}</b> and <b>{copyTable ?? topic}</b>:{' '}
      {notCompared
        ? `not compared. ${notCompared}`
        : `${counted(rows, 'row')}${differing(findings) + findings.undecided.count > 0 ? '' : ', all the same'}`}
      {lines.map((line) => (
        <small key={line}>{line}</small>
      ))}
    </li>
  );
}

function VerifyForm({
  connector,
  operation,
}: TabProps & { readonly operation: Operation<VerifyRequest, VerifyReport> }) {
  const [copy, setCopy] = useState('');
  const [topic, setTopic] = useState('');
  const [ignored, setIgnored] = useState('');
  const own = new Set(connector.topics);
  const sinks = useCluster().connectors.filter(
    ({ type, topics }) => type === 'sink' && topics.some((each) => own.has(each)),
  );
  const targets = sinks.map(({ name }): Choice => [name, `The destination of ${name}`]);
  const start = (repair: boolean): Promise<boolean> =>
    operation.start({ copy: copy || null, repair, topics: topic ? [topic] : [], ignore: splitList(ignored) });
  return (
    <Card title="Verify">
      <Form onSubmit={() => start(false)}>
        <Select
          label="Compare the tables with"
          choices={[['', 'The topics'], ...targets]}
          value={copy}
          onInput={setCopy}
        />
        <Select
          label="Topic"
          choices={[['', 'All'], ...connector.topics.map((each): Choice => [each, each])]}
          value={topic}
          onInput={setTopic}
        />
        <TextField
          label="Columns to ignore"
          hint="Those that are changed on purpose, as column or table.column, with commas between"
          value={ignored}
          onInput={setIgnored}
        />
        <div class="buttons">
          <Button kind="primary" isDisabled={operation.isRunning}>
            Verify
          </Button>
          <ConfirmedButton
            label="Verify and repair"
            title="Repair what differs?"
            isDestructive
            isDisabled={operation.isRunning}
            onConfirm={() => start(true)}
          >
            <p>
              Rows that differ are sent again, and rows that the source lacks are sent as deletes. Every reader of the
              topics gets those records.
            </p>
          </ConfirmedButton>
        </div>
      </Form>
    </Card>
  );
}

export function VerifyTab({ connector }: TabProps): JSX.Element {
  const operation = useOperation<VerifyRequest, VerifyReport>(
    penstockPath(connector.name, '/verification'),
    'verification',
  );
  return (
    <div class="halves">
      {useCluster().mayChange && <VerifyForm connector={connector} operation={operation} />}
      <OperationCard operation={operation}>
        {({ verdict, conclusion, topics }) => (
          <>
            <Notice tone={TONES[verdict]}>{conclusion}</Notice>
            <Pages items={topics.toSorted((a, b) => differing(b) - differing(a))} size={PAGE_SIZE}>
              {(page) => (
                <ul class="plain divided">
                  {page.map((findings) => (
                    <Findings key={`${findings.topic} ${findings.copyTable}`} findings={findings} />
                  ))}
                </ul>
              )}
            </Pages>
          </>
        )}
      </OperationCard>
    </div>
  );
}
