import type { Lag } from '../../cluster/health/views.js';

/** Stands for a figure that is not known. */
export const UNKNOWN = '–';

export const count = (value: number | null): string =>
  value === null ? UNKNOWN : value.toLocaleString('en-US', { maximumFractionDigits: value < 10 ? 1 : 0 });

export const counted = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

function inUnits(value: number, units: readonly (readonly [name: string, size: number])[]): string {
  const [name, size] = units.findLast(([, each]) => value >= each) ?? (units[0] as [string, number]);
  return `${count(value / size)} ${name}`;
}

export const duration = (seconds: number): string =>
  inUnits(seconds, [
    ['s', 1],
    ['min', 60],
    ['h', 3600],
    ['d', 86_400],
  ]);

export const size = (bytes: number): string =>
  inUnits(
    bytes,
    ['B', 'KiB', 'MiB', 'GiB', 'TiB'].map((name, power) => [name, 1024 ** power]),
  );

export function lagText({ seconds, records, bytes }: Lag): string {
  const parts = [
    seconds !== null && duration(seconds),
    records !== null && records > 0 && counted(records, 'record'),
    bytes !== null && bytes >= 1024 ** 2 && size(bytes),
  ];
  return parts.filter(Boolean).join(' · ') || UNKNOWN;
}

export const dateAndTime = (time: string | number): string =>
  new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

export const shortClassName = (className: string): string => className.replace(/^.*\.|(?<=\w)Connector$/g, '');
