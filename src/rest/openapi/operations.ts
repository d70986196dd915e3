import { repairOperations } from './repair.js';
import { boolean, integer, type JsonSchema, listOf, mapOf, object, oneOfTexts, ref, text } from './schemas.js';

export interface OpenApiOperation {
  readonly summary: string;
  readonly query?: Readonly<Record<string, JsonSchema>>;
  readonly body?: JsonSchema;
  /** The media type of a successful reply that is not JSON. */
  readonly mediaType?: string;
  /** The bodies by status, with null for none. Any other status comes with an Error. */
  readonly replies: Readonly<Record<number, JsonSchema | null>>;
}

const config = ref('SubmittedConfig');
const info = ref('Info');
const secretsFrom = {
  ...text,
  description: 'The connector whose secrets replace ********. By default, the one named.',
};
const thorough = { ...boolean, description: 'Asks the databases afresh, and waits up to 6 s for answers.' };

/** By method and path, as the routes write them. */
export const operations: Readonly<Record<string, OpenApiOperation>> = {
  'GET /': { summary: "The version of Kafka Connect matched, and Penstock's own", replies: { 200: ref('Worker') } },
  'GET /health': {
    summary: 'Whether the worker has started and joined its group',
    replies: { 200: ref('Health'), 500: ref('Health'), 503: ref('Health') },
  },
  'GET /connectors': {
    summary: 'Lists connectors: their names, or with expand a map from name to details',
    query: { expand: listOf(oneOfTexts('status', 'info')) },
    replies: { 200: { oneOf: [listOf(text), mapOf(object({}, { status: ref('Status'), info }))] } },
  },
  'POST /connectors': { summary: 'Creates a connector', body: ref('CreateRequest'), replies: { 201: info } },
  'GET /connectors/:name': { summary: "A connector's config and task ids", replies: { 200: info } },
  'DELETE /connectors/:name': { summary: 'Deletes a connector, and keeps its offsets', replies: { 204: null } },
  'GET /connectors/:name/config': { summary: 'The config, as it was sent', replies: { 200: ref('Config') } },
  'PUT /connectors/:name/config': {
    summary: 'Creates a connector, or replaces its config',
    body: config,
    replies: { 200: info, 201: info },
  },
  'PATCH /connectors/:name/config': {
    summary: 'Changes some keys; null removes one',
    body: config,
    replies: { 200: info },
  },
  'GET /connectors/:name/status': {
    summary: 'The states of a connector and its tasks',
    replies: { 200: ref('Status') },
  },
  'PUT /connectors/:name/pause': { summary: 'Pauses a connector', replies: { 202: null } },
  'PUT /connectors/:name/resume': { summary: 'Resumes a paused or stopped connector', replies: { 202: null } },
  'PUT /connectors/:name/stop': { summary: 'Stops a connector and removes its tasks', replies: { 204: null } },
  'POST /connectors/:name/restart': {
    summary: 'Restarts a connector; with either flag, answers 202 and the plan',
    query: { includeTasks: boolean, onlyFailed: boolean },
    replies: { 202: ref('Status'), 204: null },
  },
  'GET /connectors/:name/tasks': { summary: 'The tasks and their configs', replies: { 200: listOf(ref('Task')) } },
  'GET /connectors/:name/tasks-config': {
    summary: 'Task configs by id, for clients older than Kafka 4.0',
    replies: { 200: mapOf(ref('Config')) },
  },
  'GET /connectors/:name/tasks/:task/status': { summary: "A task's state", replies: { 200: ref('TaskState') } },
  'POST /connectors/:name/tasks/:task/restart': { summary: 'Restarts a task', replies: { 204: null } },
  'GET /connectors/:name/topics': {
    summary: 'The topics that a connector has used',
    replies: { 200: mapOf(object({ topics: listOf(text) })) },
  },
  'PUT /connectors/:name/topics/reset': { summary: 'Clears that list', replies: { 202: null } },
  'GET /connectors/:name/offsets': { summary: "A connector's offsets", replies: { 200: ref('Offsets') } },
  'PATCH /connectors/:name/offsets': {
    summary: 'Alters offsets of a stopped connector; a null offset removes one',
    body: ref('Offsets'),
    replies: { 200: ref('Message') },
  },
  'DELETE /connectors/:name/offsets': {
    summary: 'Removes all offsets of a stopped connector',
    replies: { 200: ref('Message') },
  },
  'GET /connector-plugins': {
    summary: 'Lists connector plugins, or all plugins',
    query: { connectorsOnly: { ...boolean, default: true } },
    replies: { 200: listOf(ref('Plugin')) },
  },
  'GET /connector-plugins/:plugin/config': {
    summary: "The definitions of a plugin's settings",
    query: { version: text },
    replies: { 200: listOf(ref('KeyDefinition')) },
  },
  'PUT /connector-plugins/:plugin/config/validate': {
    summary: 'Validates a config; an invalid one also gives 200',
    body: config,
    replies: { 200: ref('Validation') },
  },
  'GET /admin/loggers': { summary: 'The level of every logger', replies: { 200: mapOf(ref('LoggerLevel')) } },
  'GET /admin/loggers/:logger': { summary: "A logger's level", replies: { 200: ref('LoggerLevel') } },
  'PUT /admin/loggers/:logger': {
    summary: 'Sets the level of the loggers under a name; for the cluster, answers 204',
    query: { scope: oneOfTexts('worker', 'cluster') },
    body: object({ level: text }),
    replies: { 200: listOf(text), 204: null },
  },
  'POST /connectors/:name/tasks': {
    summary: 'Internal and signed: a worker hands task configs to its leader',
    body: listOf(ref('Config')),
    replies: { 204: null },
  },
  'PUT /connectors/:name/fence': {
    summary: "Internal and signed: a worker asks its leader to fence a source's earlier tasks",
    replies: { 204: null },
  },
  'GET /penstock/workers': {
    summary: "The members of the workers' group, also those that run nothing",
    replies: { 200: listOf(object({ worker_id: text, url: text, leader: boolean })) },
  },
  'GET /penstock/health': {
    summary: 'The problems, lag and topics of every connector or of those named, and the problems of the cluster',
    query: { connector: listOf(text), thorough },
    replies: { 200: ref('ClusterHealth') },
  },
  'GET /penstock/worker/health': {
    summary: 'Internal: what this worker says of its own connectors and tasks',
    query: { thorough, scrape: { ...boolean, description: 'Makes do with older answers, as the metrics do.' } },
    replies: {
      200: object({
        problems: listOf(ref('Problem')),
        leader: boolean,
        peers: listOf(text),
        jobs: listOf({ type: 'object' }),
      }),
    },
  },
  'GET /penstock/connectors/:name/config': {
    summary: 'The config, with ******** in place of each secret',
    replies: { 200: ref('Config') },
  },
  'PUT /penstock/connectors/:name/config': {
    summary: 'Creates a connector or replaces its config, and keeps each stored secret that is sent as ********',
    query: { secretsFrom, create: { ...boolean, description: 'Refuses a name that is taken.' } },
    body: config,
    replies: { 200: ref('Config'), 201: ref('Config') },
  },
  'POST /penstock/connectors/:name/diff': {
    summary: 'How a config differs from the stored one, with secrets hidden. It changes nothing',
    query: { secretsFrom },
    body: config,
    replies: { 200: ref('ConfigDiff') },
  },
  'POST /penstock/validate': {
    summary: "Validates a config that may have ******** for stored secrets, and gives the connector's warnings too",
    query: { secretsFrom },
    body: config,
    replies: { 200: ref('ValidationWithWarnings') },
  },
  'GET /penstock/connectors/:name/secrets': {
    summary: 'Whether the config providers now give other values than the connector was started with',
    replies: { 200: object({ changed: boolean }) },
  },
  'POST /penstock/connectors/:name/rewind': {
    summary: "Moves a sink's offsets to a time or an end of the log. It stops the sink, and then restores its state",
    body: object(
      { to: { ...text, description: 'earliest, latest, or a time such as 2026-03-01T14:30:00Z or 90m ago.' } },
      { topics: listOf(text), dryRun: boolean },
    ),
    replies: { 200: ref('Rewind') },
  },
  'GET /penstock/connectors/:name': {
    summary: "A connector's status, with each task's report of what it is doing, and any misspelled keys",
    replies: { 200: ref('StatusWithReports') },
  },
  'GET /penstock/connectors/:name/tasks/:task': {
    summary: 'The report of a task that runs on this worker',
    replies: { 200: ref('Report') },
  },
  'DELETE /penstock/connectors/:name': {
    summary: 'Deletes a connector, and then removes what it holds at its source, such as a replication slot',
    replies: { 200: object({ released: boolean }, { message: text }) },
  },
  'GET /penstock/connectors/:name/holdings': {
    summary: 'What a connector holds at its source, and would leave behind',
    replies: { 200: listOf(object({ name: text, description: text, retainedBytes: integer, lagBytes: integer })) },
  },
  'GET /penstock/session': {
    summary: 'Who is calling, and in which role. The name is null where no login is needed',
    replies: { 200: object({ name: { type: ['string', 'null'] }, role: oneOfTexts('admin', 'readonly') }) },
  },
  'POST /penstock/tables': {
    summary: "The tables that a source's config could choose, and what each needs. Null if the connector lists none",
    query: { secretsFrom: text },
    body: config,
    replies: { 200: { oneOf: [ref('TableList'), { type: 'null' }] } },
  },
  'POST /penstock/connectors/:name/tail': {
    summary: "The latest records of a connector's topics, or those after the cursor of an earlier reply",
    query: { limit: integer, topic: listOf(text) },
    body: object({}, { cursor: mapOf(text) }),
    replies: { 200: object({ records: listOf(ref('Sample')), cursor: mapOf(text) }) },
  },
  'POST /penstock/preview': {
    summary: 'Validates a config, and gives its first records as they would reach Kafka. It creates nothing',
    query: { limit: integer, secretsFrom },
    body: config,
    replies: { 200: object({ records: listOf(ref('Sample')), notes: listOf(text) }) },
  },
  ...repairOperations,
  'GET /metrics': { summary: "This worker's metrics, for Prometheus", mediaType: 'text/plain', replies: { 200: text } },
  'GET /console': { summary: 'The web console', mediaType: 'text/html', replies: { 200: text } },
  'GET /console/style.css': { summary: "The console's style sheet", mediaType: 'text/css', replies: { 200: text } },
  'GET /console/:script': {
    summary: "The console's script, main.js",
    mediaType: 'text/javascript',
    replies: { 200: text },
  },
  'GET /penstock/openapi.json': { summary: 'This description', replies: { 200: { type: 'object' } } },
};
