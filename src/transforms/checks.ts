import { ConnectError } from '../api/index.js';

export function nonEmpty(text: string): string {
  if (text === '') throw new ConnectError('String must be non-empty');
  return text;
}

/** A list of names, in which a repeated one counts once. */
export function names(items: readonly string[]): string[] {
  if (items.includes('')) throw new ConnectError('The list has an empty name. Remove the stray comma');
  return [...new Set(items)];
}

export function someNames(items: readonly string[]): string[] {
  return names(nonEmptyList(items));
}

export function nonEmptyList(items: readonly string[]): readonly string[] {
  if (items.length === 0) throw new ConnectError('The list must not be empty');
  return items;
}

/** By Java's `trim`, which also takes away control characters. */
export function isBlank(text: string): boolean {
  return /^[\0- ]*$/.test(text);
}
