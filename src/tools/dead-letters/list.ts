import type { Config } from '../../api/index.js';
import type { ConnectorCall } from '../../runtime/calls/connector-calls.js';
import { TopicScan } from '../topic-scan.js';
import { type DeadLetter, DeadLetterTopic, letterOf } from './letters.js';
import type { DeadLetterCause, DeadLetterList } from './report.js';

const MAX_CAUSES = 100;
const MAX_MESSAGE_LENGTH = 2000;
const NO_CONTEXT = 'These letters have no context headers (errors.deadletterqueue.context.headers.enable).';

/** Numbers, and what the two databases quote of a row. Postgres has names in double quotes, and values after a colon. */
const VALUES = /\d+|(?<=\)=)\(.*\)|(?<=: )".*"|(?<=(?:entry|value:) )'.*?'(?= for)|(?<=contains )\(.*\)/gs;

/** Reads for about `limitMs` at most. */
export async function listDeadLetters(call: ConnectorCall, raw: Config, limitMs: number): Promise<DeadLetterList> {
  const { secrets, context } = call;
  const topic = await DeadLetterTopic.open(call, await secrets.resolve(raw));
  const groups = new Map<string, { count: number; latest: DeadLetter }>();
  let [count, oldest, isPartial] = [0, Number.POSITIVE_INFINITY, false];
  const add = (letter: DeadLetter): void => {
    const { origin, stage, message, stored } = letter;
    const cause = JSON.stringify([origin?.topic, stage, message?.slice(0, MAX_MESSAGE_LENGTH).replace(VALUES, '')]);
    const id = groups.has(cause) || groups.size < MAX_CAUSES ? cause : '';
    // The letter's bytes are a view of the whole reply, which is not to be kept.
    groups.set(id, {
      count: (groups.get(id)?.count ?? 0) + 1,
      latest: { ...letter, stored: { ...stored, key: null, value: null, headers: [] } },
    });
    oldest = Math.min(oldest, stored.timestamp);
    count++;
  };
  const deadline = performance.now() + limitMs;
  await new TopicScan(topic.client, context.signal).read(
    topic.starts,
    (records) => {
      isPartial = performance.now() > deadline && count > 0;
      for (const record of isPartial ? [] : records) {
        const letter = letterOf(record, context.connectorName);
        if (letter) add(letter);
      }
    },
    { ends: topic.ends, isEnough: () => isPartial },
  );
  const causes = [...groups].map(
    ([
      id,
      {
        count,
        latest: { origin, stage, message },
      },
    ]): DeadLetterCause => {
      const text = secrets.redact(message?.slice(0, MAX_MESSAGE_LENGTH) ?? NO_CONTEXT);
      return {
        topic: origin?.topic ?? null,
        stage,
        message: id === '' ? `Other causes, such as: ${text}` : text,
        count,
        example: origin && { partition: origin.partition, offset: String(origin.offset) },
      };
    },
  );
  const oldestAt = count > 0 ? new Date(oldest).toISOString() : null;
  return {
    topic: topic.name,
    count,
    oldestAt,
    causes: causes.sort((one, other) => other.count - one.count),
    isPartial,
  };
}
