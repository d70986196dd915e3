import type { Progress } from '../../tools/operation.js';
import { count, printable, printError, progressBar } from './output.js';

const CLEAR_LINE = '\r\x1b[K';

/** Shows progress on the standard error: as a bar that is redrawn on a terminal, and otherwise as a line for each step. */
export class ProgressLine {
  private step: string | null = null;

  show({ step, done, total }: Progress): void {
    const { stderr } = process;
    if (stderr.isTTY) {
      const amount = total
        ? `${progressBar(Math.min(1, done / total))}  ${count(done)} of ${count(total)}  `
        : done > 0
          ? `${count(done)}  `
          : '';
      // A line that wrapped could not be drawn over.
      stderr.write(CLEAR_LINE + printable(amount + step).slice(0, (stderr.columns || 80) - 1));
    } else if (step !== this.step) printError(`${step} ...`);
    this.step = step;
  }

  clear(): void {
    if (process.stderr.isTTY && this.step !== null) process.stderr.write(CLEAR_LINE);
    this.step = null;
  }
}
