// The worker's code is compiled without the DOM's types, so the little that the console uses is declared here.

export interface Element {
  readonly childNodes: Iterable<Element>;
  hidden: boolean;
  disabled: boolean;
  value: string;
  append(...children: Child[]): void;
  replaceChildren(...children: Child[]): void;
  replaceWith(other: Element): void;
  remove(): void;
  cloneNode(): Element;
  isEqualNode(other: Element): boolean;
  setAttribute(name: string, value: string): void;
  addEventListener(event: string, listener: Listener): void;
}

type Listener = (event: { preventDefault(): void }) => void;
type Child = Element | string;
type OptionalChild = Child | false | null | undefined;
type Attributes = Readonly<Record<string, string | number | Listener>>;

export const browser = globalThis as unknown as {
  readonly top: unknown;
  readonly location: { hash: string; readonly origin: string; reload(): void };
  readonly sessionStorage: {
    getItem(key: string): string | null;
    setItem(key: string, value: string): void;
    removeItem(key: string): void;
  };
  readonly document: {
    readonly body: Element;
    readonly hidden: boolean;
    createElementNS(namespace: string, tag: string): Element;
  };
  addEventListener(event: string, listener: () => void): void;
};

const SVG_TAGS = ['svg', 'polyline', 'polygon', 'path'];

/**
 * Everything reaches the page through this, and it takes no markup. An attribute that is a function is an event
 * listener.
 */
export function element(tag: string, attributes: Attributes, ...children: OptionalChild[]): Element {
  const namespace = SVG_TAGS.includes(tag) ? 'http://www.w3.org/2000/svg' : 'http://www.w3.org/1999/xhtml';
  const made = browser.document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') made.addEventListener(name, value);
    else made.setAttribute(name, String(value));
  }
  made.append(...children.filter((child): child is Child => Boolean(child)));
  return made;
}

export const div = (classes: string, ...children: OptionalChild[]): Element =>
  element('div', { class: classes }, ...children);

/** Changes only what differs, so that focus and selected text outlast a refresh. */
export function update(parent: Element, wanted: readonly Element[]): void {
  const present = [...parent.childNodes];
  for (const [index, next] of wanted.entries()) {
    const old = present[index];
    if (!old) parent.append(next);
    else if (old.cloneNode().isEqualNode(next.cloneNode())) update(old, [...next.childNodes]);
    else old.replaceWith(next);
  }
  for (const extra of present.slice(wanted.length)) extra.remove();
}

export const labelled = (id: string, label: string, input: Element): Element =>
  div('field', element('label', { for: id }, label), input);

export const errorBox = (error: unknown): Element =>
  element('pre', { class: 'error', role: 'alert' }, error instanceof Error ? error.message : String(error));
