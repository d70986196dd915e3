import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Button } from './controls.js';

interface DialogProps {
  readonly title: string;
  readonly children: ComponentChildren;
  /** The text of the button that goes ahead. */
  readonly confirm: string;
  readonly isDestructive?: boolean;
  readonly isDisabled?: boolean;
  onConfirm(): unknown;
  onClose(): void;
}

/** Asks before an action. The focus starts on Cancel, and goes back to where it was. */
export function Dialog(props: DialogProps): JSX.Element {
  const { title, children, confirm, isDestructive, isDisabled, onConfirm, onClose } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>('footer button')?.focus();
  }, []);
  const close = (): void => dialog.current?.close();
  const goAhead = (): void => {
    close();
    onConfirm();
  };
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <h2>{title}</h2>
      {children}
      <footer class="buttons">
        <Button onPress={close}>Cancel</Button>
        <Button kind={isDestructive ? 'danger' : 'primary'} isDisabled={isDisabled} onPress={goAhead}>
          {confirm}
        </Button>
      </footer>
    </dialog>
  );
}

interface ConfirmedButtonProps extends Omit<DialogProps, 'onClose' | 'confirm'> {
  readonly label: string;
}

/** A button that asks first. Its children are the question. */
export function ConfirmedButton({ label, isDisabled, ...dialog }: ConfirmedButtonProps): JSX.Element {
  const [isAsking, setAsking] = useState(false);
  return (
    <>
      <Button isDisabled={isDisabled} onPress={() => setAsking(true)}>
        {label}
      </Button>
      {isAsking && <Dialog {...dialog} confirm={label} onClose={() => setAsking(false)} />}
    </>
  );
}
