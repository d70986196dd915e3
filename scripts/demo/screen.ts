import { styleText } from 'node:util';
import type { ChangeEvent } from './events.js';
import type { Row } from './orders.js';

const OPERATIONS: Readonly<Record<string, string>> = { r: 'snapshot', c: 'insert', u: 'update', d: 'delete' };

const styled = (style: 'bold' | 'dim' | 'green', text: string): string =>
  process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;

function line(label: string, cells: readonly unknown[]): string {
  const [id, time, item, status] = cells.map(String);
  return `  ${label.padEnd(9)} ${id?.padStart(3)}  ${time?.slice(0, 19).replace('T', ' ').padEnd(19)}  ${item?.padEnd(8)}  ${status}`;
}

export function showHeading(text: string): void {
  console.log(`\n${styled('bold', text)}`);
}

export function showSuccess(text: string): void {
  console.log(`  ${styled('green', text)}`);
}

export function showColumns(): void {
  console.log(styled('dim', line('', ['id', 'placed_at', 'item', 'status'])));
}

export function showRow(row: Row, label = ''): void {
  console.log(line(label, [row.id, row.placed_at, row.item, row.status]));
}

export function showEvent(event: ChangeEvent): void {
  showRow(event.after ?? event.before ?? {}, OPERATIONS[event.op] ?? event.op);
}

export function showPairs(pairs: Readonly<Record<string, string>>): void {
  const width = Math.max(...Object.keys(pairs).map((key) => key.length));
  for (const [key, value] of Object.entries(pairs)) console.log(`  ${styled('dim', key.padEnd(width))}  ${value}`);
}
