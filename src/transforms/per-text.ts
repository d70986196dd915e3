const MOST_ENTRIES = 10_000;
const MOST_CHARACTERS = 2_000_000;

/** Remembers an answer for each text, such as a topic, and starts afresh when it holds too much. */
export function perText<Answer, Extra = void>(
  compute: (text: string, extra: Extra) => Answer,
): (text: string, extra: Extra) => Answer {
  const answers = new Map<string, Answer>();
  let characters = 0;
  return (text, extra) => {
    let answer = answers.get(text);
    if (answer === undefined) {
      if (answers.size >= MOST_ENTRIES || characters >= MOST_CHARACTERS) {
        answers.clear();
        characters = 0;
      }
      answer = compute(text, extra);
      answers.set(text, answer);
      characters += text.length;
    }
    return answer;
  };
}
