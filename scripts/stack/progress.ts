const QUIET_MS = 10_000;

/** Progress goes to standard error, so that a command's results can be piped. */
export function say(message: string): void {
  process.stderr.write(`${message}\n`);
}

/** Announces slow work, and shows now and then that it is still going. */
export async function step<T>(title: string, work: () => Promise<T>, detail?: () => string): Promise<T> {
  say(`${title} ...`);
  const started = Date.now();
  const report = (): void => say(`  ${Math.round((Date.now() - started) / 1000)} s${detail ? `, ${detail()}` : ''}`);
  const timer = setInterval(report, QUIET_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}
