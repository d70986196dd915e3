import { commonError } from './error-codes.js';

interface Answer {
  resolve(): void;
  reject(error: unknown): void;
}

const stopped = (): Error => commonError.TASK_NOT_READY('The task stopped before it had answered.');

/** Requests that a source task carries out inside its polls. Each is answered once the offsets after it are stored. */
export class RequestQueue<Work> {
  private readonly waiting = new Map<Work, Answer>();
  private unstored: Answer[] = [];
  private isClosed = false;

  get isEmpty(): boolean {
    return this.waiting.size === 0;
  }

  /** In the order in which they came. */
  get pending(): Work[] {
    return [...this.waiting.keys()];
  }

  /** Whether a request is done, and waits only for the next offsets to be stored. */
  get awaitsStore(): boolean {
    return this.unstored.length > 0;
  }

  /** Work that has not begun when the signal aborts is dropped. */
  add(work: Work, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.isClosed) return Promise.reject(stopped());
    const giveUp = (): void => this.fail(work, signal.reason);
    signal.addEventListener('abort', giveUp);
    return new Promise<void>((resolve, reject) => {
      this.waiting.set(work, { resolve, reject });
    }).finally(() => signal.removeEventListener('abort', giveUp));
  }

  finish(work: Work): void {
    const answer = this.waiting.get(work);
    this.waiting.delete(work);
    if (answer) this.unstored.push(answer);
  }

  fail(work: Work, error: unknown): void {
    this.waiting.get(work)?.reject(error);
    this.waiting.delete(work);
  }

  stored(): void {
    for (const { resolve } of this.unstored) resolve();
    this.unstored = [];
  }

  close(): void {
    this.isClosed = true;
    for (const { reject } of [...this.waiting.values(), ...this.unstored]) reject(stopped());
    this.waiting.clear();
    this.unstored = [];
  }
}
