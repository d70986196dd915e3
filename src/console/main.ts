import { session } from './api.js';
import { browser, type Element, element } from './dom.js';
import { newConnectorForm } from './form.js';
import { overview } from './overview.js';
import { signInForm } from './sign-in.js';

function header(...controls: (Element | false)[]): Element {
  const waves = [5, 12, 19].map((y) => element('path', { d: `M2 ${y}q5 -5 10 0t10 0` }));
  const mark = element('svg', { viewBox: '0 0 24 24', 'aria-hidden': 'true' }, ...waves);
  return element('header', {}, element('h1', {}, mark, 'Penstock'), element('nav', {}, ...controls));
}

function signOut(): void {
  session.end();
  browser.location.reload();
}

function start(): void {
  const { body } = browser.document;
  const signedIn = new AbortController();
  session.onRefused = (takesPasswords) => {
    if (signedIn.signal.aborted) return;
    signedIn.abort();
    session.end();
    body.replaceChildren(header(), signInForm(takesPasswords));
  };
  const [connectors, form] = [overview(signedIn.signal), element('div', {})];
  const [toOverview, toForm] = [
    element('a', { href: '#' }, 'Overview'),
    element('a', { href: '#new' }, 'New connector'),
  ];
  const route = (): void => {
    connectors.hidden = browser.location.hash === '#new';
    toOverview.setAttribute('aria-current', String(!connectors.hidden));
    toForm.setAttribute('aria-current', String(connectors.hidden));
    form.replaceChildren(...(connectors.hidden ? [newConnectorForm()] : []));
  };
  const leave = session.authorization !== null && element('button', { click: signOut }, 'Sign out');
  body.replaceChildren(header(toOverview, toForm, leave), connectors, form);
  browser.addEventListener('hashchange', route);
  route();
}

// In a frame, another site could trick a user into pressing its buttons.
if (browser.top === browser) start();
