import { browser, element } from './dom.js';
import { newConnectorForm } from './form.js';
import { overview } from './overview.js';

function start(): void {
  const [connectors, form] = [overview(), element('div', {})];
  const links = [element('a', { href: '#' }, 'Overview'), element('a', { href: '#new' }, 'New connector')];
  const route = (): void => {
    connectors.hidden = browser.location.hash === '#new';
    form.replaceChildren(...(connectors.hidden ? [newConnectorForm()] : []));
  };
  browser.document.body.replaceChildren(
    element('header', {}, element('h1', {}, 'Penstock'), ...links),
    connectors,
    form,
  );
  browser.addEventListener('hashchange', route);
  route();
}

// In a frame, another site could trick a user into pressing its buttons.
if (browser.top === browser) start();
