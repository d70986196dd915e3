import type { JSX } from 'preact';
import type { Session } from '../rest/route.js';
import { login } from './client/api.js';

const PAGES = [
  ['', 'Connectors'],
  ['pipelines', 'Pipelines'],
  ['workers', 'Workers'],
  ['new', 'Create'],
] as const;

/** The drafts go too, since the next user of the tab should not find them. */
function signOut(): void {
  sessionStorage.clear();
  location.reload();
}

export function Header({ session, page }: { readonly session?: Session; readonly page?: string }): JSX.Element {
  return (
    <header>
      <b class="brand">
        <svg viewBox="0 0 24 24" aria-hidden="true">
          <path d="M2 5q5-5 10 0t10 0M2 12q5-5 10 0t10 0M2 19q5-5 10 0t10 0" />
        </svg>
        Penstock
      </b>
      {session && (
        <>
          <nav aria-label="Pages">
            {PAGES.filter(([path]) => path !== 'new' || session.role === 'admin').map(([path, label]) => (
              <a key={path} href={`#/${path}`} aria-current={path === page ? 'page' : undefined}>
                {label}
              </a>
            ))}
          </nav>
          <p>
            {session.name === null ? (
              <span class="wide-only">This worker needs no login</span>
            ) : (
              `Signed in as ${session.name}`
            )}
            {session.role === 'readonly' && ', read-only'}
            {login.authorization !== null && (
              <button type="button" onClick={signOut}>
                Sign out
              </button>
            )}
          </p>
        </>
      )}
    </header>
  );
}
