import type { ComponentChildren, JSX } from 'preact';
import { useId, useLayoutEffect, useState } from 'preact/hooks';
import type { Reading } from '../client/use-reading.js';

interface ButtonProps {
  readonly children: ComponentChildren;
  readonly kind?: 'primary' | 'danger';
  readonly isDisabled?: boolean;
  /** The button is busy until a promise settles. Without a handler, it submits its form. */
  readonly onPress?: () => unknown;
}

/** It is never `disabled`, since that would take the keyboard's focus away. */
export function Button({ children, kind, isDisabled = false, onPress }: ButtonProps): JSX.Element {
  const [isBusy, setBusy] = useState(false);
  const press = async (event: Event): Promise<void> => {
    if (isBusy || isDisabled) return event.preventDefault();
    const work = onPress?.();
    if (!(work instanceof Promise)) return;
    setBusy(true);
    await work.finally(() => setBusy(false));
  };
  return (
    <button
      type={onPress ? 'button' : 'submit'}
      class={`button ${kind ?? ''} ${isBusy ? 'busy' : ''}`}
      aria-disabled={isBusy || isDisabled}
      onClick={press}
    >
      {children}
    </button>
  );
}

export function Form(props: { readonly children: ComponentChildren; readonly class?: string; onSubmit(): unknown }) {
  const submit = (event: Event): void => {
    event.preventDefault();
    props.onSubmit();
  };
  return (
    <form class={props.class} onSubmit={submit}>
      {props.children}
    </form>
  );
}

/** What ties a control to its label, its hint and its error. */
export interface ControlAttributes {
  readonly id: string;
  readonly 'aria-describedby': string;
  readonly 'aria-invalid': boolean;
}

interface FieldProps {
  readonly label: string;
  readonly hint?: string;
  readonly error?: string;
}

export function Field(props: FieldProps & { children(attributes: ControlAttributes): JSX.Element }): JSX.Element {
  const { label, hint, error, children } = props;
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, 'aria-describedby': `${id}-notes`, 'aria-invalid': Boolean(error) })}
      <div id={`${id}-notes`}>
        {error && <p class="bad">{error}</p>}
        {hint && <small>{hint}</small>}
      </div>
    </div>
  );
}

interface ValueProps extends FieldProps {
  readonly value: string;
  onInput(value: string): void;
}

interface TextFieldProps extends ValueProps {
  readonly type?: 'text' | 'password' | 'search';
  readonly placeholder?: string;
  readonly autocomplete?: string;
  readonly suggestions?: readonly string[];
}

export function TextField(props: TextFieldProps): JSX.Element {
  const { value, onInput, type = 'text', placeholder, autocomplete = 'off', suggestions = [] } = props;
  const list = useId();
  const kind = type === 'password' ? { type } : { type, list: suggestions.length > 0 ? list : undefined };
  return (
    <Field {...props}>
      {(attributes) => (
        <>
          <input
            {...attributes}
            {...(kind as { type: 'text' })}
            {...{ value, placeholder, autocomplete }}
            spellcheck={false}
            autocapitalize="off"
            onInput={(event) => onInput(event.currentTarget.value)}
          />
          <datalist id={list}>
            {suggestions.map((suggestion) => (
              <option key={suggestion} value={suggestion} />
            ))}
          </datalist>
        </>
      )}
    </Field>
  );
}

export function TextArea(props: ValueProps & { readonly rows: number }): JSX.Element {
  const { value, onInput, rows } = props;
  return (
    <Field {...props}>
      {(attributes) => (
        <textarea
          {...attributes}
          {...{ value, rows }}
          spellcheck={false}
          onInput={(event) => onInput(event.currentTarget.value)}
        />
      )}
    </Field>
  );
}

export type Choice = readonly [value: string, label: string];

export function Select(props: ValueProps & { readonly choices: readonly Choice[] }): JSX.Element {
  const { value, onInput, choices } = props;
  return (
    <Field {...props}>
      {(attributes) => (
        <select {...attributes} value={value} onInput={(event) => onInput(event.currentTarget.value)}>
          {choices.map(([choice, label]) => (
            <option key={choice} value={choice}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

interface CheckboxProps {
  readonly label: string;
  readonly hidesLabel?: boolean;
  readonly isChecked: boolean;
  onToggle(isChecked: boolean): void;
}

export function Checkbox({ label, hidesLabel, isChecked, onToggle }: CheckboxProps): JSX.Element {
  return (
    <label class="checkbox">
      <input type="checkbox" checked={isChecked} onInput={(event) => onToggle(event.currentTarget.checked)} />
      <span class={hidesLabel ? 'visually-hidden' : undefined}>{label}</span>
    </label>
  );
}

export function Notice(props: { readonly tone: 'good' | 'warn' | 'bad'; readonly children: ComponentChildren }) {
  return (
    <div class={`notice ${props.tone}`} role={props.tone === 'bad' ? 'alert' : 'status'}>
      {props.children}
    </div>
  );
}

export function Card({ title, children }: { readonly title: string; readonly children: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

/** Shows a reading's value, and in its place or above it, why it is missing or old. */
export function Loaded<T>(props: { readonly reading: Reading<T>; children(value: T): ComponentChildren }) {
  const { value, error } = props.reading;
  return (
    <>
      {error && (
        <Notice tone="bad">{value === undefined ? error : `${error} What follows is from before that.`}</Notice>
      )}
      {value === undefined ? !error && <p class="soft busy">Loading</p> : props.children(value)}
    </>
  );
}

/** Text in which every character counts. It can be scrolled by keyboard. */
export function Code({ children }: { readonly children: string }): JSX.Element {
  // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must take the focus
  return <pre tabIndex={0}>{children}</pre>;
}

/** For a list that is sorted again as it is shown: moving an element takes the focus from it. */
export function useKeptFocus(): void {
  const focused = document.activeElement;
  useLayoutEffect(() => {
    if (document.activeElement === document.body && focused instanceof HTMLElement)
      focused.focus({ preventScroll: true });
  });
}
