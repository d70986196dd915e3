/** Every value that must stay hidden holds one of these. */
export const SECRET_TEXT = 'zqsecretzq';
export const SECRET_DIGITS = '918273645546';

/** Base64 has three spellings of a text, by its position. Their ends depend on the neighbouring bytes. */
function spellings(text: string): string[] {
  const base64 = [0, 1, 2].map((shift) => Buffer.from(text.slice(shift, shift + 9).padEnd(9)).toString('base64'));
  return [text, Buffer.from(text).toString('hex'), ...base64.map((each) => each.slice(0, 10))];
}

const SPELLINGS = [SECRET_TEXT, SECRET_DIGITS].flatMap(spellings);

/** The text around the first secret, if there is one. */
export function findSecret(text: string): string | undefined {
  const index = SPELLINGS.map((spelling) => text.indexOf(spelling)).find((each) => each >= 0);
  return index === undefined ? undefined : text.slice(Math.max(0, index - 120), index + 60);
}
