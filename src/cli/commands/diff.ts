import { print, printJson } from '../terminal/output.js';
import type { ClientCommand } from './client-command.js';
import { changeLines, PATHS_HELP, type PlannedChange, pruneLines, RESTART_REASON, readPlan } from './plan.js';

function linesOf({ name, path, action, changes, uncompared }: PlannedChange): string[] {
  const outcome = action === 'restarted' ? `would be restarted, ${RESTART_REASON}` : `would be ${action}`;
  return [
    `${name} (${path}): ${action === 'unchanged' ? action : outcome}`,
    ...changes.flatMap(changeLines),
    ...(uncompared.length > 0 ? [`  A read-only user cannot compare the secrets in ${uncompared.join(', ')}.`] : []),
  ];
}

export const diff: ClientCommand = {
  help: `penstock diff [--prune] PATH...

Shows what apply would change: each old and new value, with secrets hidden. It changes
nothing, and exits with 1 if the cluster differs from the files.
${PATHS_HELP}

  --prune         Also counts the connectors that have no file`,
  operands: [1, Number.POSITIVE_INFINITY],
  options: { prune: { type: 'boolean' } },
  async run(invocation) {
    const plan = await readPlan(invocation);
    if (invocation.json) {
      for (const { name, path, action, changes, uncompared } of plan.changes)
        printJson({ name, file: path, action, changes, uncompared });
      for (const name of plan.pruned) printJson({ name, file: null, action: 'deleted', changes: [], uncompared: [] });
    } else print(...plan.changes.flatMap(linesOf), ...pruneLines(plan, 'would'));
    return plan.pruned.length > 0 || plan.changes.some(({ action }) => action !== 'unchanged') ? 1 : 0;
  },
};
