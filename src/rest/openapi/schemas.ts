export type JsonSchema = Readonly<Record<string, unknown>>;
type Fields = Readonly<Record<string, JsonSchema>>;

export const text: JsonSchema = { type: 'string' };
export const integer: JsonSchema = { type: 'integer' };
export const boolean: JsonSchema = { type: 'boolean' };
const textOrNull: JsonSchema = { type: ['string', 'null'] };

export const ref = (name: string): JsonSchema => ({ $ref: `#/components/schemas/${name}` });
export const listOf = (items: JsonSchema): JsonSchema => ({ type: 'array', items });
export const mapOf = (values: JsonSchema): JsonSchema => ({ type: 'object', additionalProperties: values });
export const oneOfTexts = (...values: string[]): JsonSchema => ({ type: 'string', enum: values });

/** An object that allows no other fields, since tools break on an extra one. */
export function object(required: Fields, optional: Fields = {}): JsonSchema {
  const properties = { ...required, ...optional };
  return { type: 'object', properties, required: Object.keys(required), additionalProperties: false };
}

const TASK_STATES = ['UNASSIGNED', 'RUNNING', 'PAUSED', 'FAILED', 'RESTARTING'];
const primitive: JsonSchema = { type: ['string', 'number', 'boolean', 'null'] };
const offsetMap: JsonSchema = { ...mapOf(primitive), type: ['object', 'null'] };
const connectorType = oneOfTexts('source', 'sink', 'unknown');
const placement: Fields = { worker_id: text, version: textOrNull };
const taskState: Fields = { id: integer, state: oneOfTexts(...TASK_STATES), ...placement };

const statusWith = (task: JsonSchema, optional?: Fields): JsonSchema =>
  object({ name: text, connector: ref('ConnectorState'), tasks: listOf(task), type: connectorType }, optional);

const numberOrNull: JsonSchema = { type: ['number', 'null'] };
const observed: Fields = {
  state: oneOfTexts(...TASK_STATES, 'STOPPED', 'UNREACHABLE'),
  worker_id: textOrNull,
  records: numberOrNull,
  skipped: numberOrNull,
};
const validation: Fields = {
  name: text,
  error_count: integer,
  groups: listOf(text),
  configs: listOf(object({ definition: ref('KeyDefinition'), value: ref('KeyValue') })),
};

export const schemas: Fields = {
  Error: object({ error_code: integer, message: text }),
  Message: object({ message: text }),
  Worker: object({ version: text, commit: text, kafka_cluster_id: text }),
  Health: object({ status: oneOfTexts('healthy', 'starting', 'unhealthy'), message: text }),
  Config: mapOf(text),
  SubmittedConfig: { ...mapOf(primitive), description: 'Numbers and booleans are stored as they are spelled.' },
  CreateRequest: object(
    { name: text, config: ref('SubmittedConfig') },
    { initial_state: { ...textOrNull, description: 'RUNNING, PAUSED or STOPPED, in any letter case.' } },
  ),
  TaskId: object({ connector: text, task: integer }),
  Task: object({ id: ref('TaskId'), config: ref('Config') }),
  Info: object({ name: text, config: ref('Config'), tasks: listOf(ref('TaskId')), type: connectorType }),
  ConnectorState: object({ state: oneOfTexts(...TASK_STATES, 'STOPPED'), ...placement }, { trace: text }),
  TaskState: object(taskState, { trace: text }),
  Status: statusWith(ref('TaskState')),
  Bytes: {
    ...object(
      { encoding: oneOfTexts('text', 'base64'), content: text, size: integer },
      { truncated: boolean, decoded: text },
    ),
    type: ['object', 'null'],
  },
  TableList: object({
    key: text,
    tables: listOf(
      object({
        name: text,
        entry: text,
        isRead: boolean,
        columns: listOf(object({ name: text, type: text })),
        orderKey: text,
        needs: listOf(text),
        notes: listOf(text),
      }),
    ),
  }),
  Sample: object(
    {
      topic: text,
      partition: { type: ['integer', 'null'] },
      timestamp: { type: ['integer', 'null'] },
      key: ref('Bytes'),
      value: ref('Bytes'),
      headers: listOf(object({ key: text, value: ref('Bytes') })),
    },
    { offset: text },
  ),
  Report: { type: 'object', description: 'What a task is doing. Each connector has its own fields.' },
  StatusWithReports: statusWith(
    object({ ...taskState, report: { anyOf: [ref('Report'), { type: 'null' }] } }, { trace: text, report_error: text }),
    { misspelled_keys: listOf(ref('MisspelledKey')), misspelled_keys_error: text },
  ),
  MisspelledKey: {
    ...object({ key: text, suggestion: text }),
    description: 'A key of the stored config that has no effect, and the setting that it resembles.',
  },
  Offsets: object({ offsets: listOf(object({ partition: offsetMap, offset: offsetMap })) }),
  Plugin: object(
    {
      class: text,
      type: oneOfTexts('sink', 'source', 'transformation', 'predicate', 'converter', 'header_converter'),
    },
    { version: text },
  ),
  KeyDefinition: object({
    name: text,
    type: oneOfTexts('BOOLEAN', 'STRING', 'INT', 'SHORT', 'LONG', 'DOUBLE', 'LIST', 'CLASS', 'PASSWORD'),
    required: boolean,
    default_value: textOrNull,
    importance: oneOfTexts('HIGH', 'MEDIUM', 'LOW'),
    documentation: text,
    group: textOrNull,
    order_in_group: integer,
    width: oneOfTexts('NONE', 'SHORT', 'MEDIUM', 'LONG'),
    display_name: text,
    dependents: listOf(text),
  }),
  KeyValue: object({
    name: text,
    value: textOrNull,
    recommended_values: listOf(text),
    errors: listOf(text),
    visible: boolean,
  }),
  Validation: object(validation),
  ValidationWithWarnings: object({ ...validation, warnings: listOf(text) }),
  Problem: object(
    { code: text, since: text, message: text, remedy: text },
    { sql: text, task: integer, worker_id: text },
  ),
  ConnectorSummary: object({
    name: text,
    type: connectorType,
    class: text,
    ...observed,
    tasks: listOf(object({ id: integer, ...observed, activity: textOrNull, phase: textOrNull })),
    problems: listOf(ref('Problem')),
    lag: object({ records: numberOrNull, seconds: numberOrNull, bytes: numberOrNull }),
    topics: listOf(text),
    dead_letter_topic: textOrNull,
  }),
  ClusterHealth: object({
    time: text,
    problems: listOf(ref('Problem')),
    workers: listOf(object({ worker_id: text, leader: boolean, reachable: boolean })),
    connectors: listOf(ref('ConnectorSummary')),
  }),
  ConfigDiff: object({
    name: text,
    action: oneOfTexts('created', 'updated', 'unchanged'),
    changes: listOf(object({ key: text, old: textOrNull, new: textOrNull })),
    uncompared: listOf(text),
  }),
  Rewind: object({
    time: textOrNull,
    partitions: listOf(object({ topic: text, partition: integer, from: textOrNull, to: text, end: text })),
  }),
  LoggerLevel: object({
    level: oneOfTexts('OFF', 'FATAL', 'ERROR', 'WARN', 'INFO', 'DEBUG', 'TRACE', 'ALL'),
    last_modified: { type: ['integer', 'null'], description: 'Milliseconds since 1970.' },
  }),
};
