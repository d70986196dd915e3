import { type JSX, render } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { ClusterHealth } from '../cluster/health/views.js';
import type { Session } from '../rest/route.js';
import { type Address, useAddress } from './client/address.js';
import { call, login } from './client/api.js';
import { ClusterContext, type WatchedCluster, withSamples } from './client/cluster.js';
import { usePolled } from './client/use-reading.js';
import { ConnectorPage } from './connector/page.js';
import { NewConnectorPage } from './editor/new-page.js';
import { Header } from './header.js';
import { ActionNotices, Outages } from './notices.js';
import { ConnectorsPage } from './overview/connectors.js';
import { PipelinesPage } from './overview/pipelines.js';
import { WorkersPage } from './overview/workers.js';
import { SignIn } from './sign-in.js';

function Page({ address: { segments, query } }: { readonly address: Address }): JSX.Element {
  const [page, name, tab = ''] = segments;
  if (page === 'connectors' && name) return <ConnectorPage key={name} name={name} tab={tab} />;
  if (page === 'new') return <NewConnectorPage key={query.get('clone')} clone={query.get('clone')} />;
  if (page === 'pipelines') return <PipelinesPage query={query} />;
  return page === 'workers' ? <WorkersPage /> : <ConnectorsPage query={query} />;
}

function Console(): JSX.Element {
  const address = useAddress();
  const known = useRef<{ session?: Session; cluster?: WatchedCluster }>({}).current;
  const reading = usePolled('health', async (signal) => {
    known.session ??= await call<Session>('GET', '/penstock/session', { signal });
    known.cluster = withSamples(await call<ClusterHealth>('GET', '/penstock/health', { signal }), known.cluster);
    return known.cluster;
  });
  const { value: cluster, error, reload: refresh } = reading;

  // As after the loading of a new document, the keyboard starts at the top, and the title says where it is.
  const main = useRef<HTMLElement>(null);
  const [page, name] = address.segments;
  useEffect(() => {
    document.title = [main.current?.querySelector('h1')?.textContent, 'Penstock'].filter(Boolean).join(' · ');
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page, name, cluster === undefined]);

  const state = cluster && { ...cluster, isLive: error === null, mayChange: known.session?.role === 'admin', refresh };
  return (
    <>
      <Header session={known.session} page={page} />
      <main ref={main} tabIndex={-1}>
        <Outages reading={reading} />
        {state && (
          <ClusterContext.Provider value={state}>
            <Page address={address} />
          </ClusterContext.Provider>
        )}
      </main>
      <ActionNotices />
    </>
  );
}

function App(): JSX.Element {
  const [refusal, setRefusal] = useState<{ takesPasswords: boolean } | null>(null);
  login.onRefused = (takesPasswords) => setRefusal({ takesPasswords });
  if (!refusal) return <Console />;
  return (
    <>
      <Header />
      <SignIn {...refusal} />
    </>
  );
}

// In a frame, another site could trick a user into pressing its buttons.
if (window.top === window) render(<App />, document.body);
