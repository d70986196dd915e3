const QUIET_MS = 10_000;

/** Progress goes to standard error, so that a command's results can be piped. */
export function say(message: string): void {
  process.stderr.write(`${message}\n`);
}

let running: readonly symbol[] = [];

/** Announces slow work, and shows now and then that it is still going, unless a step inside it does. */
export async function step<T>(title: string, work: () => Promise<T>, detail?: () => string): Promise<T> {
  say(`${title} ...`);
  const self = Symbol(title);
  const started = Date.now();
  const timer = setInterval(() => {
    const seconds = Math.round((Date.now() - started) / 1000);
    if (running.at(-1) === self) say(`  ${seconds} s${detail ? `, ${detail()}` : ''}`);
  }, QUIET_MS);
  running = [...running, self];
  try {
    return await work();
  } finally {
    clearInterval(timer);
    running = running.filter((other) => other !== self);
  }
}
