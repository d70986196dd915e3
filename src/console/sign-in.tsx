import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { messageOf } from '../api/errors.js';
import { call, login } from './client/api.js';
import { Button, Form, Notice, TextField } from './widgets/controls.js';

function authorizationOf(user: string, secret: string): string {
  if (user !== '') return `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${secret}`)))}`;
  if (!/^[!-~]+$/.test(secret.trim())) throw new Error('A token is one word of plain ASCII characters.');
  return `Bearer ${secret.trim()}`;
}

export function SignIn({ takesPasswords }: { readonly takesPasswords: boolean }): JSX.Element {
  const [user, setUser] = useState('');
  const [secret, setSecret] = useState('');
  const [refusal, setRefusal] = useState('');
  const signIn = async (): Promise<void> => {
    setRefusal('');
    try {
      const authorization = authorizationOf(user, secret);
      await call('GET', '/penstock/session', { authorization });
      login.begin(authorization);
      location.reload();
    } catch (error) {
      setRefusal(messageOf(error));
    }
  };
  return (
    <main>
      <Form class="card sign-in" onSubmit={signIn}>
        <h1>Sign in</h1>
        {takesPasswords && (
          <TextField
            label="User"
            autocomplete="username"
            placeholder="Leave empty to use a token"
            value={user}
            onInput={setUser}
          />
        )}
        <TextField
          label={takesPasswords ? 'Password or token' : 'Token'}
          type="password"
          autocomplete="current-password"
          value={secret}
          onInput={setSecret}
        />
        <Button kind="primary">Sign in</Button>
        {refusal && <Notice tone="bad">{refusal}</Notice>}
      </Form>
    </main>
  );
}
