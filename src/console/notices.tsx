// What shows on every page: outages above it, and the user's actions below.
import type { JSX } from 'preact';
import { dismiss, useActions } from './client/actions.js';
import type { WatchedCluster } from './client/cluster.js';
import { dateAndTime } from './client/format.js';
import type { Reading } from './client/use-reading.js';
import { Button, Notice } from './widgets/controls.js';

export function Outages({ reading: { value, error } }: { readonly reading: Reading<WatchedCluster> }): JSX.Element {
  return (
    <div class="outages">
      {error ? (
        <Notice tone="bad">
          <b>{error}</b> {value && `What you see is from ${dateAndTime(value.time)}.`} The console keeps trying.
        </Notice>
      ) : (
        value?.problems.map(({ code, worker_id, message, remedy }) => (
          <Notice key={`${code} ${worker_id}`} tone="bad">
            <b>{message}</b> <span class="wide-only">{remedy}</span>
          </Notice>
        ))
      )}
    </div>
  );
}

export function ActionNotices(): JSX.Element {
  return (
    <aside class="actions" aria-label="Your actions" aria-live="polite">
      {useActions().map((action) => (
        <div key={action.title} class={`notice ${{ running: 'busy', succeeded: 'good', failed: 'bad' }[action.state]}`}>
          {action.state === 'running' && action.title}
          {action.state === 'succeeded' && action.outcome}
          {action.state === 'failed' && (
            <>
              <b>{action.title} did not succeed.</b>
              <p>{action.outcome}</p>
              <Button onPress={() => dismiss(action)}>Dismiss</Button>
            </>
          )}
        </div>
      ))}
    </aside>
  );
}
