import { commonError } from './error-codes.js';

export const TOPIC_NAME_RULE = 'A topic name has 1 to 249 letters, digits, dots, underscores or hyphens';

export const isTopicName = (name: string): boolean => /^[\w.-]{1,249}$/.test(name) && name !== '.' && name !== '..';

/** For `Setting.map`. */
export function topicName(name: string): string {
  if (!isTopicName(name)) throw commonError.INVALID_SETTING(TOPIC_NAME_RULE);
  return name;
}
