import { call, session } from './api.js';
import { browser, type Element, element, errorBox, labelled } from './dom.js';

function authorizationOf(user: string, secret: string): string {
  if (user !== '') return `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${secret}`)))}`;
  if (!/^[!-~]+$/.test(secret.trim())) throw new Error('A token is one word of plain ASCII characters.');
  return `Bearer ${secret.trim()}`;
}

export function signInForm(takesPasswords: boolean): Element {
  const user = element('input', { id: 'user', autocomplete: 'username', placeholder: 'Leave empty to use a token' });
  const secret = element('input', { id: 'secret', type: 'password', autocomplete: 'current-password', required: '' });
  const refusal = element('div', {});
  const signIn = async (): Promise<void> => {
    const authorization = authorizationOf(user.value, secret.value);
    await call('GET', '/', undefined, authorization);
    session.begin(authorization);
    browser.location.reload();
  };
  const submit = (event: { preventDefault(): void }): void => {
    event.preventDefault();
    signIn().catch((error: unknown) => refusal.replaceChildren(errorBox(error)));
  };
  return element(
    'main',
    {},
    element(
      'form',
      { class: 'card sign-in', submit },
      element('h3', {}, 'Sign in'),
      takesPasswords && labelled('user', 'User', user),
      labelled('secret', takesPasswords ? 'Password or token' : 'Token', secret),
      element('button', { class: 'primary' }, 'Sign in'),
      refusal,
    ),
  );
}
