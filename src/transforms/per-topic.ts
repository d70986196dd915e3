const MOST_TOPICS = 10_000;

/** Remembers an answer for each topic, so that a regex runs once a topic instead of once a record. */
export function perTopic<Answer extends string | boolean>(
  compute: (topic: string) => Answer,
): (topic: string) => Answer {
  const answers = new Map<string, Answer>();
  return (topic) => {
    let answer = answers.get(topic);
    if (answer === undefined) {
      if (answers.size >= MOST_TOPICS) answers.clear();
      answer = compute(topic);
      answers.set(topic, answer);
    }
    return answer;
  };
}
