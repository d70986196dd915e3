export interface TaskId {
  readonly connector: string;
  readonly task: number;
}

export function formatTaskId({ connector, task }: TaskId): string {
  return `${connector}-${task}`;
}

/** The number follows the last hyphen, since names hold hyphens too. */
export function parseTaskId(text: string): TaskId | null {
  const [, connector, task] = /^(.*)-(\d{1,9})$/s.exec(text) ?? [];
  return connector === undefined ? null : { connector, task: Number(task) };
}
