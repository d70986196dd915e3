// The routes for snapshots, verifications and dead letters.
import { boolean, integer, type JsonSchema, listOf, object, oneOfTexts, text } from './schemas.js';

const orNull = (schema: JsonSchema): JsonSchema => ({ anyOf: [schema, { type: 'null' }] });
const ended = ['finished', 'failed', 'cancelled'];

const snapshot = object({
  id: text,
  state: oneOfTexts('running', ...ended),
  requestedAt: text,
  endedAt: orNull(text),
  tables: listOf(
    object(
      {
        table: text,
        state: oneOfTexts('waiting', 'reading', ...ended),
        rowsDone: integer,
        estimatedRows: orNull(integer),
      },
      { error: text },
    ),
  ),
});

const operation = (request: JsonSchema, result: JsonSchema): JsonSchema =>
  object({
    id: text,
    state: oneOfTexts('running', ...ended),
    request,
    startedAt: text,
    endedAt: orNull(text),
    progress: object({ step: text, done: integer, total: orNull(integer) }),
    result: orNull(result),
    error: orNull(text),
  });

const differences = object({ count: integer, examples: listOf(object({ key: text }, { fields: listOf(text) })) });

const order = object({
  table: text,
  checked: integer,
  outOfOrder: integer,
  firstOutOfOrder: orNull(object({ partition: integer, offset: integer })),
  repeated: integer,
});

const findings = object(
  {
    topic: text,
    tables: listOf(text),
    notCompared: orNull(text),
    rows: integer,
    missing: differences,
    extra: differences,
    different: differences,
    undecided: differences,
    order: listOf(order),
    notes: listOf(text),
  },
  { copyTable: text, repair: object({ sent: integer, remaining: integer }) },
);

const verifyRequest = object(
  {},
  { copy: orNull(text), repair: boolean, topics: listOf(text), ignore: listOf(text), waitSeconds: orNull(integer) },
);

const verification = operation(
  verifyRequest,
  object({
    verdict: oneOfTexts('same', 'repaired', 'different', 'unknown'),
    conclusion: text,
    topics: listOf(findings),
    isBehind: boolean,
  }),
);

const replayRequest = object({}, { discard: boolean });
const replay = operation(
  replayRequest,
  object({ applied: integer, superseded: integer, failed: integer, discarded: integer }),
);

const cause = object({
  topic: orNull(text),
  stage: orNull(text),
  message: text,
  count: integer,
  example: orNull(object({ partition: integer, offset: text })),
});

export const repairOperations = {
  'POST /penstock/connectors/:name/snapshots': {
    summary: 'Has a source send tables again, or the rows that meet a condition, while changes flow',
    body: object({ tables: listOf(text) }, { where: orNull(text) }),
    replies: { 202: snapshot },
  },
  'GET /penstock/connectors/:name/snapshots': {
    summary: 'The snapshots that are running, have just ended, or were given up',
    replies: { 200: listOf(snapshot) },
  },
  'GET /penstock/connectors/:name/snapshots/:id': { summary: 'One of those snapshots', replies: { 200: snapshot } },
  'DELETE /penstock/connectors/:name/snapshots/:id': {
    summary: 'Cancels a snapshot, or dismisses one that has ended',
    replies: { 204: null },
  },
  'POST /penstock/connectors/:name/verification': {
    summary:
      "Begins to compare a source's tables with its topics, or with the copy that a sink keeps, and to repair them",
    body: verifyRequest,
    replies: { 202: verification },
  },
  'GET /penstock/connectors/:name/verification': {
    summary: 'The running or the last verification',
    replies: { 200: verification },
  },
  'DELETE /penstock/connectors/:name/verification': { summary: 'Cancels the verification', replies: { 204: null } },
  'GET /penstock/connectors/:name/dead-letters': {
    summary: "A sink's dead letters that no replay has dealt with, by cause",
    replies: {
      200: object({ topic: text, count: integer, oldestAt: orNull(text), causes: listOf(cause), isPartial: boolean }),
    },
  },
  'POST /penstock/connectors/:name/dead-letters/replay': {
    summary: 'Begins to apply the dead letters again, or to discard them',
    body: replayRequest,
    replies: { 202: replay },
  },
  'GET /penstock/connectors/:name/dead-letters/replay': {
    summary: 'The running or the last replay',
    replies: { 200: replay },
  },
  'DELETE /penstock/connectors/:name/dead-letters/replay': {
    summary: 'Cancels the replay after its present batch',
    replies: { 204: null },
  },
  'POST /penstock/connectors/:name/tasks/:task/requests': {
    summary: "Internal: one task's part in a snapshot, a verification or a replay",
    body: { type: 'object', properties: { kind: text }, required: ['kind'] },
    replies: { 200: object({ answer: {} }) },
  },
};
