import type { ConfigValidation } from '../config/validation/descriptions.js';
import { div, type Element, element } from './dom.js';

type Entry = ConfigValidation['configs'][number];

interface Field {
  entry: Entry;
  readonly view: Element;
  readonly input: Element;
  readonly errors: Element;
}

function newField(entry: Entry, onChange: () => void): Field {
  const { name, type, default_value: fallback, documentation, required } = entry.definition;
  const id = `setting-${name}`;
  const input = element('input', {
    id,
    type: type === 'PASSWORD' ? 'password' : 'text',
    autocomplete: type === 'PASSWORD' ? 'new-password' : 'off',
    placeholder: fallback ?? (required ? 'required' : ''),
    list: `choices-${name}`,
    change: onChange,
  });
  const choices = entry.value.recommended_values.map((value) => element('option', { value }));
  const errors = element('span', { class: 'error' });
  const parts = [element('label', { for: id }, name), input, errors, element('small', {}, documentation)];
  return {
    entry,
    input,
    errors,
    view: div('field', ...parts, element('datalist', { id: `choices-${name}` }, ...choices)),
  };
}

/** An input for each setting that the worker defines. A transform's settings appear once it is named. */
export class SettingFields {
  readonly view = element('div', {});
  private readonly fields = new Map<string, Field>();
  private readonly groups = new Map<string, Element>();

  constructor(private readonly onChange: () => void) {}

  values(): Record<string, string> {
    return Object.fromEntries(
      [...this.fields].flatMap(([name, { input }]) => (input.value === '' ? [] : [[name, input.value]])),
    );
  }

  isMissing(name: string): boolean {
    const field = this.fields.get(name);
    return field?.entry.definition.required === true && field.input.value === '';
  }

  define({ configs }: ConfigValidation): void {
    for (const entry of configs.filter(({ definition }) => definition.name !== 'connector.class')) {
      const field = this.fields.get(entry.definition.name) ?? this.add(entry);
      field.entry = entry;
      // An empty field already says that it is required.
      const errors = this.isMissing(entry.definition.name) ? [] : entry.value.errors;
      field.errors.replaceChildren(...(errors.length > 0 ? [errors.join(' ')] : []));
      field.input.setAttribute('aria-invalid', String(errors.length > 0));
    }
    for (const [name, { view }] of this.fields) {
      if (configs.some(({ definition }) => definition.name === name)) continue;
      view.remove();
      this.fields.delete(name);
    }
  }

  /** With no search, this shows the settings that matter most, and any that is set or has an error. */
  filter(search: string): void {
    for (const [name, { entry, input, view }] of this.fields) {
      const matters = entry.definition.required || entry.definition.importance === 'HIGH' || input.value !== '';
      view.hidden = search
        ? !name.toLowerCase().includes(search.trim().toLowerCase())
        : !matters && entry.value.errors.length === 0;
    }
  }

  private add(entry: Entry): Field {
    const title = entry.definition.group ?? 'Other';
    const group = this.groups.get(title) ?? element('fieldset', {}, element('legend', {}, title));
    if (!this.groups.has(title)) this.view.append(group);
    this.groups.set(title, group);
    const field = newField(entry, this.onChange);
    group.append(field.view);
    this.fields.set(entry.definition.name, field);
    return field;
  }
}
