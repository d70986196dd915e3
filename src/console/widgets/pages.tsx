import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import { count } from '../client/format.js';
import { Button } from './controls.js';

interface PagesProps<T> {
  readonly items: readonly T[];
  readonly size: number;
  children(page: readonly T[]): ComponentChildren;
}

/** Shows a long list a page at a time. */
export function Pages<T>({ items, size, children }: PagesProps<T>): JSX.Element {
  const [wanted, setPage] = useState(0);
  const lastPage = Math.max(0, Math.ceil(items.length / size) - 1);
  const page = Math.min(wanted, lastPage);
  const shown = items.slice(page * size, (page + 1) * size);
  return (
    <>
      {children(shown)}
      {lastPage > 0 && (
        <div class="buttons pages">
          <Button isDisabled={page === 0} onPress={() => setPage(page - 1)}>
            Previous
          </Button>
          <span class="soft">
            {count(page * size + 1)} to {count(page * size + shown.length)} of {count(items.length)}
          </span>
          <Button isDisabled={page === lastPage} onPress={() => setPage(page + 1)}>
            Next
          </Button>
        </div>
      )}
    </>
  );
}
