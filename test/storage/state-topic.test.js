import assert from 'node:assert/strict';
import { test } from 'node:test';
import { stateTopic } from '#src/config/effective/storage-topics.js';
import { Admin } from '#src/kafka/index.js';
import { ensureCompactedTopic } from '#src/storage/compacted-topic.js';
import { deadline, newClient } from '../kafka/support.js';
import { uniqueName } from '../support/servers.js';

test("the state topic has small segments, unless the offset topic's keys say otherwise", async (t) => {
  const admin = new Admin(newClient(t));
  const segmentBytesWith = async (config) => {
    const topic = stateTopic({ config, settings: { 'penstock.state.topic': uniqueName('state') } });
    await ensureCompactedTopic(admin, topic, deadline());
    return (await admin.topicConfig(topic.name, deadline()))['segment.bytes'];
  };
  assert.equal(await segmentBytesWith({}), '52428800');
  assert.equal(await segmentBytesWith({ 'offset.storage.segment.bytes': '2000000' }), '2000000');
});
